"""What every step of one run knows."""

import functools
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from beam_pipeline import storage
from beam_pipeline.dataset.output import Output
from beam_pipeline.dataset.runs import WORK
from beam_pipeline.errors import DataError
from beam_pipeline.transforms.parcels import Stash

LINE_BITS = 40
_INPUTS = "inputs.json"


class Input(NamedTuple):
    """A file. `role` is its flag without the dashes, and `shown` its path as the user gave it."""

    number: int
    role: str
    shown: str
    file: storage.File

    def row_ids(self, lines: Any) -> Any:
        """Integers that rise in input order, and from which the file and line can be told."""
        return lines + (self.number << LINE_BITS)


@dataclass(frozen=True)
class Job:
    output: Output
    folder: str  # the run's own
    stash: Stash
    workers: int
    input_bytes: int | None = None  # None where the input is a user's own PCollections, not files

    @property
    def large(self) -> bool:
        """Whether a shuffle may have so many groups that one level would cut batches into crumbs."""
        return (self.input_bytes or 0) > (1 << 35 if self.stash.folder else 1 << 30)

    def save_inputs(self, inputs: list[Input]) -> None:
        """To a file, so that the job graph does not grow with their number."""
        rows = [[each.role, each.shown, each.file.path, each.file.size, each.file.stamp] for each in inputs]
        storage.write_bytes(storage.join(self.folder, WORK, _INPUTS), json.dumps(rows).encode())

    def inputs(self, *roles: str) -> list[Input]:
        """The files of these roles; all files, if none is named."""
        listed = [] if self.input_bytes is None else _load(self.folder)
        return [each for each in listed if not roles or each.role in roles]


@functools.lru_cache(maxsize=1)
def _load(folder: str) -> list[Input]:
    if storage.stat(path := storage.join(folder, WORK, _INPUTS)) is None:
        raise DataError(f"a worker cannot see {folder}. Put --output and the inputs where every machine can.")
    rows = json.loads(storage.read_bytes(path))
    return [Input(number, role, shown, storage.File(*file)) for number, (role, shown, *file) in enumerate(rows)]
