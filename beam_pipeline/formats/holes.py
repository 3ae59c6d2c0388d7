"""Large values by reference. A record travels as a skeleton with holes, and is filled only when it is written."""

import os
from collections import OrderedDict
from typing import Self

import numpy as np

from beam_pipeline.errors import DataError
from beam_pipeline.formats import strings
from beam_pipeline.formats.strings import Array, Strings

SMALLEST = 2048  # below this, a read by offset costs more than carrying the value
# `size` bytes at `offset` of the file named by the number `source` belong at position `at` of the skeleton.
HOLE = np.dtype([("at", "<i8"), ("source", "<i8"), ("offset", "<i8"), ("size", "<i8")])
_OPEN_FILES = 128


def pack(holes: Array, bounds: Array) -> Strings:
    """A column with each row's holes."""
    return strings.cut(holes.view(np.uint8), bounds * HOLE.itemsize)


def unpack(column: Strings) -> tuple[Array, Array]:
    data, bounds = strings.flat(column)
    return data.view(HOLE), bounds // HOLE.itemsize


def shifted(column: Strings, by: Array) -> Strings:
    """The holes of skeletons that have had `by` bytes put in front."""
    holes, bounds = unpack(column)
    holes = holes.copy()
    holes["at"] += np.repeat(by, np.diff(bounds))
    return pack(holes, bounds)


def full_sizes(skeletons: Strings, column: Strings) -> Array:
    holes, bounds = unpack(column)
    sizes = strings.sizes(skeletons)
    return sizes + np.diff(strings.bounds_of(holes["size"])[bounds]) if len(holes) else sizes


class Filler:
    """Fills holes from the files of one folder."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder or ""
        self._files: OrderedDict[int, int] = OrderedDict()
        self._buffer = np.empty(0, np.uint8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._files:
            os.close(self._files.popitem()[1])

    def _path(self, source: int) -> str:
        return os.path.join(self._folder, str(source))

    def _file(self, source: int) -> int:
        if source not in self._files:
            if len(self._files) >= _OPEN_FILES:
                os.close(self._files.popitem(last=False)[1])
            self._files[source] = os.open(self._path(source), os.O_RDONLY)
        return self._files[source]

    def fill(self, skeletons: Strings, column: Strings, lead: int = 0) -> tuple[Array, Array]:
        """The whole records and their bounds, valid until the next call. Skeletons have had `lead` bytes put first."""
        data, edges = strings.flat(skeletons)
        holes, counts = unpack(column)
        if not len(holes):
            return data, edges
        grown = strings.bounds_of(holes["size"])
        bounds = edges + grown[counts]
        if len(self._buffer) < bounds[-1]:
            self._buffer = np.empty(bounds[-1], np.uint8)
        out, skeleton = self._buffer.data, data.data
        places = holes["at"] + lead + np.repeat(edges[:-1], np.diff(counts))
        taken = filled = 0
        for place, (_, source, offset, size) in zip(places.tolist(), holes.tolist(), strict=True):
            start = filled + place - taken
            out[filled:start] = skeleton[taken:place]
            taken, filled = place, start + size
            if os.preadv(self._file(source), (out[start:filled],), offset) != size:
                raise DataError(f"{os.path.realpath(self._path(source))} was cut short during the run. Run again.")
        out[filled : bounds[-1]] = skeleton[taken:]
        return self._buffer[: bounds[-1]], bounds
