import pytest
from apache_beam.io.filesystems import FileSystems

from tests.support import stores


@pytest.fixture(params=["s3", "gcs"])
def store(request, monkeypatch):
    monkeypatch.setattr(FileSystems, "_pipeline_options", None)  # an earlier test's flags
    with getattr(stores, request.param)() as served, stores.in_use(served):
        yield served
