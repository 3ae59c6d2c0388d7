"""What the loaders import, and datasets in object stores."""

import subprocess
import sys

import pytest

import beam_pipeline as pf
from beam_pipeline import storage
from beam_pipeline.dataset.manifest import Feature
from tests.loading.datasets import both, loaded, make
from tests.support import loopback, stores


@pytest.fixture
def dataset(tmp_path):
    shards = [[{"n": n, "text": b"ends in zero\0"} for n in range(start, start + 10)] for start in (0, 10)]
    return make(tmp_path, {"n": Feature("int64"), "text": Feature("bytes")}, {"train": shards}, compression="gzip")


@pytest.mark.parametrize(("call", "imported"), [("batches", []), ("load", ["tensorflow"])])
def test_imports(dataset, call, imported):
    code = f"""import sys, beam_pipeline as pf
print(len(list(pf.{call}(sys.argv[1]))), [name for name in ("apache_beam", "tensorflow") if name in sys.modules])"""
    done = subprocess.run([sys.executable, "-c", code, dataset], capture_output=True, text=True, check=True)
    assert done.stdout == f"20 {imported}\n"


@pytest.mark.parametrize("serve", [stores.s3, stores.gcs])
def test_a_dataset_in_a_store_loads_as_it_does_from_a_disk(dataset, serve, monkeypatch):
    with serve() as store:
        for name, value in (loopback.cloud_environment(dataset) | store.environment).items():
            monkeypatch.setenv(name, value)
        storage.files._backend.cache_clear()
        for path in [dataset / "manifest.json", *dataset.glob("parts/*")]:
            store.put(f"set/{path.relative_to(dataset)}", path.read_bytes())
        url = f"{store.url}/set"
        try:
            assert both(url, shuffle=False) == [{"n": n, "text": b"ends in zero\0"} for n in range(20)]
            assert list(loaded(url, epochs=2)) == list(loaded(dataset, epochs=2))
            assert len(list(pf.read(f"{url}/parts/*", {"n": pf.Dense("int64")}))) == 20
        finally:
            storage.files._backend.cache_clear()
