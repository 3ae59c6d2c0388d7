import pytest

import beam_pipeline as pf
from tests.loading.datasets import loaded


@pytest.fixture(params=["load", "batches"])
def loader(request):
    """Either loader, as an iterator of NumPy values."""
    return loaded if request.param == "load" else pf.batches
