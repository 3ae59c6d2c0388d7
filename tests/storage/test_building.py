"""Building from a store to a store, on this machine."""

import json

import pytest

import beam_pipeline as pf
from tests.support import videos
from tests.support.running import SAMPLE, digests, in_process_of_its_own, manifest, pairfold


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    job = videos.arguments(folder)
    pairfold(*job, "--output", folder / "out", "--workers", 1)
    return job, folder / "out"


@pytest.mark.parametrize("workers", [1, 2])
def test_the_files_equal_the_local_ones_and_can_be_used(store, local, workers, tmp_path, monkeypatch):
    (job, folder), url = local, f"{store.url}/out"
    if workers == 1:
        pairfold(*store.upload(job), "--output", url, "--workers", 1)
    else:
        with monkeypatch.context() as patch:
            patch.setenv("TMPDIR", str(tmp_path))
            patch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")  # so only the flag can lead the workers to it
            in_process_of_its_own(*store.upload(job), "--output", url, "--workers", 2, *store.beam_flags)
        assert list(tmp_path.iterdir()) == []
    built = store.manifest("out")
    assert store.digests("out") == digests(folder)
    assert built["counts"] == manifest(folder)["counts"]
    assert store.bytes_served <= 2 * sum(each["bytes"] for each in built["inputs"])
    assert store.requests < videos.PAIRS / 20, store.log

    assert pairfold("verify", url).out == pairfold("verify", folder).out
    shown = [json.loads(pairfold("inspect", each, "--json").out) for each in (url, folder)]
    assert shown[0] | {"path": ""} == shown[1] | {"path": ""}
    there, here = ([pair["id_1"] for pair in pf.batches(each, split="val")] for each in (url, folder))
    assert there == here != []


@pytest.mark.parametrize("store", ["gcs"], indirect=True)  # test_publishing.py replaces datasets on both
def test_overwrite_replaces_the_dataset_and_nothing_else(store):
    job = ["pairs", *SAMPLE, "--output", f"{store.url}/out/"]
    theirs = ["out/notes.txt", "out/run-0123456789abcdef/theirs", "out/run-notes", "outer/manifest.json"]
    for name in theirs:
        store.put(name, b"mine")
    pairfold(*job)
    before = store.list()
    assert "--overwrite" in pairfold(*job, status=1).err
    assert store.list() == before

    pairfold(*job, "--overwrite", "--folds", 2)
    assert set(before) & set(store.list()) == {*theirs, "out/manifest.json"}
    assert len(store.manifest("out")["folds"]) == 2

    damaged = f"out/{store.manifest('out')['files'][0]['path']}"
    store.put(damaged, store.get(damaged)[:-1])
    assert "is shortened" in pairfold("verify", f"{store.url}/out", status=1).err
