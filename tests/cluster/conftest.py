import pytest

from tests.support import videos


@pytest.fixture(scope="package")
def job(tmp_path_factory):
    return videos.arguments(tmp_path_factory.mktemp("input"))
