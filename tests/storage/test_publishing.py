"""In a store, a dataset is whole or absent, whatever happens to the runs that write it."""

import contextlib
import itertools
import json
import time

import pytest

from beam_pipeline import storage
from beam_pipeline.dataset import on_store, publish
from beam_pipeline.dataset.files import write_file
from beam_pipeline.dataset.manifest import Fold, Manifest
from beam_pipeline.dataset.output import Output
from beam_pipeline.dataset.runs import new_run
from beam_pipeline.errors import DataError


class Killed(BaseException):
    pass


def publisher(store, overwrite=True):
    return publish.publisher(Output(f"{store.url}/out", overwrite), new_run())


def write(run, content):
    files = [write_file(run.folder, f"parts/{number}", [content], 1) for number in range(2)]
    folds = [Fold("0", {"train": [file.path for file in files]})]
    publish.stage(run.folder, Manifest("pairs", {}, [], {}, {}, files, folds))


def build(store, content, overwrite=True):
    run = publisher(store, overwrite)
    with run.claim():
        write(run, content)
        run.commit(publish.staged(run.folder))


def published(store):
    """The one content that all the dataset's files have, or None if there is no dataset."""
    if "out/manifest.json" not in store.list():
        return None
    (content,) = {store.get(f"out/{file['path']}") for file in store.manifest("out")["files"]}
    return content


def leftovers(store):
    run = store.manifest("out")["files"][0]["path"].partition("/")[0]
    kept = ("manifest.json", f"{run}/parts/0", f"{run}/parts/1", f"{run}/owner.json")
    return set(store.list()) - {f"out/{name}" for name in kept}


@contextlib.contextmanager
def stopped_after(steps, error):
    """The store takes so many changes, and then none: as after a kill, nothing gets to clean up."""
    left = [steps]

    def limited(function):
        def call(*arguments):
            left[0] -= 1
            if left[0] < 0:
                raise error
            return function(*arguments)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("create", "write_bytes", "remove"):
            patch.setattr(storage, name, limited(getattr(storage, name)))
        yield


@pytest.mark.parametrize("old", [None, b"old"])
def test_a_kill_at_each_step_leaves_a_whole_dataset_and_the_next_run_clears_up(store, old, monkeypatch):
    monkeypatch.setattr(on_store, "is_running", lambda pid: False)
    seen = []
    for steps in itertools.count():
        for name in store.list():
            storage.remove(f"{store.url}/{name}")
        store.put("out/notes.txt", b"mine")
        if old:
            build(store, old)
        with stopped_after(steps, Killed), contextlib.suppress(Killed):
            build(store, b"new")
            break
        seen.append(published(store))
        build(store, b"next")
        assert (published(store), leftovers(store)) == (b"next", {"out/notes.txt"})
    assert [content for content, _ in itertools.groupby(seen)] == [old, b"new"]


def test_a_store_that_fails_after_the_commit_does_not_fail_the_run(store):
    build(store, b"old")
    with stopped_after(5, DataError("down")):  # the owner, two files, and the manifest staged and put
        build(store, b"new")
    assert published(store) == b"new"


def test_a_failed_run_removes_its_files_and_keeps_the_old_dataset(store):
    build(store, b"old")
    run = publisher(store)
    with pytest.raises(DataError, match="bad rows"), run.claim():
        write(run, b"new")
        raise DataError("bad rows")
    assert (published(store), leftovers(store)) == (b"old", set())


@pytest.mark.parametrize(("overwrite", "winner"), [(True, b"slow"), (False, b"quick")])
def test_two_runs_do_not_mix(store, overwrite, winner):
    slow = publisher(store, overwrite)
    with contextlib.nullcontext() if overwrite else pytest.raises(DataError, match="already holds"), slow.claim():
        write(slow, b"slow")
        build(store, b"quick", overwrite)
        slow.commit(publish.staged(slow.folder))
    assert (published(store), leftovers(store)) == (winner, set())


def test_another_machines_run_is_cleared_only_after_a_week(store):
    recent, old, foreign = (f"out/{new_run()}/owner.json" for _ in range(3))
    for name, days in ((recent, 6), (old, 8)):
        store.put(name, json.dumps({"host": "other", "pid": 1, "time": time.time() - days * 86400}).encode())
    store.put(foreign, b"not ours")
    build(store, b"new")
    assert leftovers(store) == {recent, foreign}


def test_someone_elses_manifest_is_never_replaced(store):
    store.put("out/manifest.json", b'{"name": "a web app"}')
    with pytest.raises(DataError, match="was not put there by pairfold"):
        build(store, b"new")
    assert store.list() == ["out/manifest.json"]
