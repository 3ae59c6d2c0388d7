"""A dataset is whole or absent: each run writes into a folder of its own, and one step commits it.

A publisher holds an output for one run, within `claim()`. Leaving that removes whatever is not the committed dataset.
"""

from beam_pipeline import storage
from beam_pipeline.dataset.manifest import NAME, Manifest
from beam_pipeline.dataset.on_disk import DiskPublisher
from beam_pipeline.dataset.on_store import StorePublisher
from beam_pipeline.dataset.output import Output
from beam_pipeline.dataset.reader import Dataset
from beam_pipeline.dataset.runs import WORK
from beam_pipeline.errors import DataError


def publisher(output: Output, run: str) -> DiskPublisher | StorePublisher:
    return (DiskPublisher if storage.is_local(output.path) else StorePublisher)(output, run)


def stage(folder: str, manifest: Manifest) -> None:
    storage.write_bytes(storage.join(folder, WORK, NAME), manifest.to_json())


def staged(folder: str) -> Manifest:
    """The manifest that a run's last step left in its folder, once every file in it is seen to be there."""
    path = storage.join(folder, WORK, NAME)
    if storage.stat(path) is None:
        raise DataError(f"the job left no dataset in {folder}. Workers must see the same --output as this machine.")
    dataset = Dataset(folder, Manifest.from_json(storage.read_bytes(path), path))
    for entry in [*dataset.manifest.files, *dataset.manifest.side_files.values()]:
        dataset.locate(entry)
    return dataset.manifest
