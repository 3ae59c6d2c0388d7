"""Values by reference. A record travels without its items' values, which are filled in only when it is written.

Two columns describe a record: the bytes that it carries, and the references to the bytes that it leaves out.
"""

import os
from collections import OrderedDict
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.records import strings
from beam_pipeline.records.strings import BYTES, Array, Strings

# `size` bytes at `offset` of the file with the number `file` belong at position `at` of the carried bytes.
REFERENCE = np.dtype([("file", "<i8"), ("offset", "<i8"), ("at", "<i4"), ("size", "<i4")])
LARGE = 2048  # a value of this size is worth a read of its own
MEDIUM = 512  # one of this size is worth a reference of its own
SMALLEST = 32  # a shorter value is carried, since a reference to it would be no smaller
FIRST_SAVED = 1 << 32  # files with lower numbers are inputs, and the run itself saved the others
_MAPPED_FILES = 4096
_WINDOW = 1 << 30  # of a buffer, since the offset in one of Arrow's views has 31 bits
_OPEN_FILES = min(max(os.sysconf("SC_OPEN_MAX") // 2, 128), _MAPPED_FILES)


def pack(references: Array, bounds: Array) -> Strings:
    """A column with each row's references."""
    return strings.cut(references.view(np.uint8), bounds * REFERENCE.itemsize)


def unpack(column: Strings) -> tuple[Array, Array]:
    data, bounds = strings.flat(column)
    return data.view(REFERENCE), bounds // REFERENCE.itemsize


def _as_table(column: Strings) -> Array | None:
    """The references with a row for each row, if all have equally many, which is usual and quicker to work on."""
    cells = strings.cells(column)
    return cells.view(REFERENCE).reshape(len(cells), -1) if cells is not None and cells.itemsize else None


def none(rows: int) -> Strings:
    return strings.of_width(b"", 0, rows)


def new_file_number() -> int:
    return int.from_bytes(os.urandom(8)) >> 2 | 1 << 62


def shifted(column: Strings, by: Array) -> Strings:
    """Adjusts references for rows that have had `by` bytes put in front of them."""
    if (table := _as_table(column)) is not None:
        table = table.view(np.uint8).copy().view(REFERENCE)
        table["at"] += by.astype(np.int32)[:, None]
        return strings.fixed(table)
    references, bounds = unpack(column)
    references = references.view(np.uint8).copy().view(REFERENCE)
    references["at"] += np.repeat(by.astype(np.int32), np.diff(bounds))
    return pack(references, bounds)


def full_sizes(carried: Strings, column: Strings) -> Array:
    if (table := _as_table(column)) is not None:
        return sum(table["size"].T, strings.sizes(carried))
    references, bounds = unpack(column)
    sizes = strings.sizes(carried)
    return sizes + np.diff(strings.bounds_of(references["size"])[bounds]) if len(references) else sizes


def _stretches(edges: Array, references: Array, bounds: Array) -> tuple[Array, Array, Array]:
    """Cuts rows at their references, into one stretch more than a row has references.

    Gives the stretches' bounds, each row's first stretch, and the stretch that each reference follows.
    """
    rows = np.arange(len(bounds))
    owner, first = np.repeat(rows[:-1], np.diff(bounds)), bounds + rows
    before, cuts = np.arange(len(references)) + owner, np.empty(first[-1] + 1, np.int64)
    cuts[first], cuts[before + 1] = edges, edges[owner] + references["at"]
    return cuts, first, before


def moved_out(carried: Strings, column: Strings, file_number: int, offset: int) -> tuple[Strings, Strings]:
    """The same rows once all their carried bytes have been saved, one after another, at `offset` of `file_number`."""
    (data, edges), (references, bounds) = strings.flat(carried), unpack(column)
    cuts, first, before = _stretches(edges, references, bounds)
    moved = np.diff(cuts) >= SMALLEST
    kept = strings.pick(data, cuts[:-1], np.where(moved, cuts[:-1], cuts[1:]))
    places = strings.flat(kept)[1]
    row_start = np.repeat(places[first[:-1]], np.diff(first))
    slots = np.zeros((len(moved), 2), REFERENCE)  # each stretch, and the reference after it
    slots["file"][:, 0], slots["offset"][:, 0], slots["size"][:, 0] = (
        file_number,
        offset + cuts[:-1],
        np.diff(cuts) * moved,
    )
    slots[before, 1] = references
    slots["at"] = (places[1:] - row_start)[:, None]
    used = slots["size"].ravel() > 0
    return strings.merge(kept, first), pack(slots.ravel()[used], strings.bounds_of(used)[2 * first])


def gather(buffers: Sequence[pa.Buffer], slots: Array, offsets: Array, sizes: Array) -> Strings:
    """Copies of ranges of the buffers, in one pass of Arrow's."""
    limits = np.array([each.size for each in buffers])
    if (offsets + sizes > limits[slots]).any():
        raise DataError("a file of the run was cut short or changed while it ran. Run again.")
    if offsets.max(initial=0) >= _WINDOW:
        windows = pa.array(offsets // _WINDOW * len(buffers) + slots).dictionary_encode()
        places = (divmod(each, len(buffers)) for each in windows.dictionary.to_pylist())
        buffers = [buffers[slot].slice(window * _WINDOW) for window, slot in places]
        slots, offsets = windows.indices.to_numpy(), offsets % _WINDOW
    views = np.zeros((len(sizes), 4), np.int32)  # Arrow's view: a size, and then 12 bytes or a prefix and a place
    views[:, 0], views[:, 2], views[:, 3] = sizes, slots, offsets
    is_short = (sizes <= 12) & (sizes > 0)
    for slot in np.unique(slots[is_short]).tolist():
        short = np.flatnonzero(is_short & (slots == slot))
        text = np.frombuffer(buffers[slot], np.uint8).take(offsets[short, None] + np.arange(12), mode="clip")
        views[short, 1:] = text.view(np.int32)
    return pa.Array.from_buffers(pa.binary_view(), len(sizes), [None, pa.py_buffer(views), *buffers]).cast(BYTES)


class Filler:
    """Fills in values from the files that `path_of` names.

    Small values are copied from files that are mapped into memory. Large ones are read by offset, which is as quick and
    gives an error, not a signal, if the file has been cut short.
    """

    def __init__(self, path_of: Callable[[int], str]) -> None:
        self._path_of = path_of
        self._files: OrderedDict[int, int] = OrderedDict()
        self._mapped: OrderedDict[int, pa.Buffer] = OrderedDict()
        self._fetched: dict[int, pa.Buffer] = {}
        self._out = np.empty(0, np.uint8)

    def close(self) -> None:
        """Lets go of open files, and of those that were fetched from a store. The Filler can still be used."""
        self._fetched.clear()
        while self._files:
            os.close(self._files.popitem()[1])

    def fill(self, carried: Strings, column: Strings, lead: int = 0) -> tuple[Array, Array]:
        """The whole rows and their bounds, valid until the next call. The rows have had `lead` bytes put in front."""
        (data, edges), (references, bounds) = strings.flat(carried), unpack(column)
        if not len(references):
            return data, edges
        places = np.repeat(edges[:-1] + lead, np.diff(bounds)) + references["at"]
        full = edges + strings.bounds_of(references["size"])[bounds]
        in_store = not storage.is_local(self._path_of(int(references["file"][0])))
        read = (references["size"] >= LARGE) & (not in_store)
        if (count := np.count_nonzero(read)) * 8 > len(read):
            return self._one_by_one(data, places, references, read, int(full[-1])), full

        mapped = ~read if count else slice(None)
        numbers = pa.array(references["file"][mapped]).dictionary_encode()
        buffers = [pa.py_buffer(data), *map(self._buffer, numbers.dictionary.to_pylist())]
        slots, offsets, sizes = np.zeros((3, 2 * len(places) + 1), np.int64)  # carried bytes and values, in turn
        offsets[2::2], sizes[::2] = places, np.diff(places, prepend=0, append=len(data))
        offsets[1::2], sizes[1::2] = references["offset"], references["size"]
        slots[1::2][mapped] = numbers.indices.to_numpy() + 1
        if count:
            rest = references[read]
            found = self._one_by_one(data[:0], np.zeros(count, int), rest, read[read], int(rest["size"].sum()))
            slots[1::2][read], offsets[1::2][read] = len(buffers), strings.bounds_of(rest["size"])[:-1]
            buffers.append(pa.py_buffer(found))
        return strings.flat(gather(buffers, slots, offsets, sizes))[0], full

    def _one_by_one(self, data: Array, places: Array, references: Array, read: Array, total: int) -> Array:
        if len(self._out) < total:
            self._out = np.empty(total, np.uint8)
        out, carried, taken, filled = self._out.data, data.data, 0, 0
        for place, (file_number, offset, _, size), own in zip(
            places.tolist(), references.tolist(), read.tolist(), strict=True
        ):
            start = filled + place - taken
            out[filled:start] = carried[taken:place]
            taken, filled = place, start + size
            if not own:
                out[start:filled] = memoryview(self._buffer(file_number)).cast("B")[offset : offset + size]
            elif os.preadv(self._file(file_number), (out[start:filled],), offset) != size:
                raise DataError(f"{self._path_of(file_number)} was cut short during the run. Run again.")
        out[filled:total] = carried[taken:]
        return self._out[:total]

    def _file(self, file_number: int) -> int:
        if file_number not in self._files:
            if len(self._files) >= _OPEN_FILES:
                os.close(self._files.popitem(last=False)[1])
            self._files[file_number] = os.open(self._path_of(file_number), os.O_RDONLY)
        return self._files[file_number]

    def _buffer(self, file_number: int) -> pa.Buffer:
        """A file on a disk is mapped. One in a store is fetched whole."""
        if file_number in self._mapped:
            return self._mapped[file_number]
        if not storage.is_local(path := self._path_of(file_number)):
            if file_number not in self._fetched:
                self._fetched[file_number] = pa.py_buffer(storage.read_bytes(path))
            return self._fetched[file_number]
        if len(self._mapped) >= _MAPPED_FILES:
            self._mapped.popitem(last=False)
        with pa.memory_map(path) as file:
            return self._mapped.setdefault(file_number, file.read_buffer())
