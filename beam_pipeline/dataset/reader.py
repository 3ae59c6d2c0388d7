"""Opening a finished dataset and finding the files of a split."""

import os
from dataclasses import dataclass

from beam_pipeline import storage
from beam_pipeline.dataset.manifest import NAME, DataFile, Fold, Manifest
from beam_pipeline.errors import DataError, UsageError


@dataclass(frozen=True)
class Dataset:
    """`root` is the folder of one run, so a later --overwrite can remove these files but never swap them."""

    root: str
    manifest: Manifest

    def fold(self, fold: int | str) -> Fold:
        """A fold by its position or its name."""
        folds = self.manifest.folds
        for index, each in enumerate(folds):
            if fold in (index, each.name):
                return each
        names = ", ".join(each.name for each in folds[:12]) + (", ..." if len(folds) > 12 else "")
        raise UsageError(f"there is no fold {fold!r}. Give a position from 0 to {len(folds) - 1} or a name: {names}.")

    def entries(self, fold: int | str, split: str) -> list[DataFile]:
        """The files of a split, in order. "all" is every record but those of test, each once."""
        splits = self.fold(fold).splits
        if split == "all":
            paths = [path for name, paths in splits.items() if name != "test" for path in paths]
        elif split in splits:
            paths = splits[split]
        else:
            raise UsageError(f"there is no split {split!r}. This dataset has: {', '.join([*splits, 'all'])}.")
        by_path = {file.path: file for file in self.manifest.files}
        return [by_path[path] for path in paths]

    def locate(self, entry: DataFile) -> storage.File:
        """The stored file, which must be there, inside the dataset, and of its full size."""
        path = storage.join(self.root, entry.path)
        file = storage.stat(path)
        if file is None or file.size != entry.bytes:
            found = "is missing" if file is None else f"has {file.size:,} bytes, not {entry.bytes:,}"
            raise DataError(f"the dataset is incomplete: {path} {found}. Copy or build it again.")
        if storage.is_local(path) and not os.path.realpath(path).startswith(storage.join(self.root, "")):
            raise DataError(f"{path} is a link that leaves the dataset. Copy or build it again.")
        return file

    def files(self, fold: int | str, split: str) -> list[storage.File]:
        return [self.locate(entry) for entry in self.entries(fold, split)]

    def side_file(self, name: str) -> bytes:
        """The content of a file such as vocab.txt or schema.pbtxt."""
        if name not in self.manifest.side_files:
            raise UsageError(f"this {self.manifest.recipe} dataset has no {name}.")
        return storage.read_bytes(self.locate(self.manifest.side_files[name]).path)


def open_dataset(folder: str | os.PathLike[str]) -> Dataset:
    root = os.path.expanduser(os.fspath(folder))
    path = storage.join(root, NAME)
    if storage.stat(path) is None:
        raise DataError(f"{root} is not a complete dataset: it has no {NAME}. Check the path, or build it again.")
    if storage.is_local(root):
        root = os.path.dirname(os.path.realpath(path))
    return Dataset(root, Manifest.from_json(storage.read_bytes(storage.join(root, NAME)), path))
