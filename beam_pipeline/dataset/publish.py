"""A dataset is whole or absent: each run writes into a folder of its own, and one step commits it.

A publisher holds an output for one run, within `claim()`. Leaving that removes the run's files unless they were
committed, can still be committed, or belong to a job that may still be running.
"""

import os
import re

from beam_pipeline import storage
from beam_pipeline.dataset.manifest import NAME, Manifest
from beam_pipeline.dataset.on_disk import DiskPublisher
from beam_pipeline.dataset.on_store import StorePublisher
from beam_pipeline.dataset.output import LAYOUTS, Output
from beam_pipeline.dataset.reader import Dataset, open_dataset
from beam_pipeline.dataset.runs import HOME, RUN_NAME, WORK, commit_command, new_run
from beam_pipeline.errors import DataError, UsageError

_RUN_FOLDER = re.compile(rf"(.+?)/(?:{re.escape(HOME)}/)?({RUN_NAME.pattern})/?")


def publisher(output: Output, run: str) -> DiskPublisher | StorePublisher:
    return (DiskPublisher if storage.is_local(output.path) else StorePublisher)(output, run)


def stage(folder: str, manifest: Manifest) -> None:
    storage.write_bytes(storage.join(folder, WORK, NAME), manifest.to_json())


def staged(folder: str) -> Manifest:
    """The manifest that a run's last step left in its folder, once every file in it is seen to be there."""
    path = storage.join(folder, WORK, NAME)
    if storage.stat(path) is None:
        raise DataError(f"the job left no dataset in {folder}. Workers must see the same --output as this machine.")
    manifest = Manifest.from_json(storage.read_bytes(path), path)
    Dataset(folder, manifest).locate_all(manifest.stored())
    return manifest


def commit_later(folder: str, overwrite: bool) -> tuple[str, Manifest]:
    """Commits a finished run, given its folder or the output that it was for. Gives the output and the manifest."""
    if not folder:
        raise UsageError("DIR is empty. Name the build's --output.")
    named = _RUN_FOLDER.fullmatch(folder)
    path, run = (named[1], named[2]) if named else (folder, _only_finished(folder, overwrite))
    looking = publisher(Output(path), run)
    if looking.committed():  # the commit had worked, and only its answer was lost
        return path, open_dataset(path).manifest
    if storage.stat(storage.join(looking.folder, WORK, NAME)) is None:
        raise DataError(f"{folder} holds no finished build. If its job is still running, wait; otherwise build again.")
    manifest = staged(looking.folder)
    layout = manifest.settings.get("layout")
    resumed = publisher(Output(path, overwrite, layout=layout if layout in LAYOUTS else "parts"), run)
    with resumed.claim(resume=True):
        return path, resumed.commit(manifest)


def _only_finished(path: str, overwrite: bool) -> str:
    folders = publisher(Output(path), new_run()).uncommitted()
    if not folders:
        raise DataError(f"{path} holds no finished build that waits for its commit. Check the path, or build again.")
    if len(folders) > 1:
        commands = [commit_command(folder, overwrite) for folder in folders]
        raise DataError("\n  ".join([f"{path} holds {len(folders)} finished builds. Choose one:", *commands]))
    return os.path.basename(folders[0])
