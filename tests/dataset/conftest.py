import shutil
from pathlib import Path

import pytest

from tests.storage.conftest import store  # noqa: F401

RELEASED = Path(__file__).with_name("formats") / "1"


@pytest.fixture
def dataset(tmp_path):
    """A dataset of 8 records in two folds, with links, as the first release wrote it."""
    return Path(shutil.copytree(RELEASED / "dataset", tmp_path / "moved", symlinks=True))
