"""Reading TFRecord files in blocks, with every checksum checked."""

import io
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.records import strings
from beam_pipeline.records.compression import Compression, detect, open_unpacked
from beam_pipeline.records.framing import FOOTER, HEADER, OVERHEAD, first_damaged, length_crcs, starts_a_record, words
from beam_pipeline.records.strings import Array

MAX_RECORD = 1 << 28
BLOCK = 1 << 23
_FEW_RECORDS = 1000
_SHORTEST_PROBE, _PROBE = 1 << 16, 1 << 20
_LENGTH = struct.Struct("<Q").unpack_from


@dataclass(frozen=True)
class Block:
    """Records as ranges of `data`, whose first byte is at `offset` of the (unpacked) file."""

    data: Array
    starts: Array
    stops: Array
    offset: int = 0

    def __len__(self) -> int:
        return len(self.starts)

    def records(self) -> list[bytes]:
        return strings.pick(self.data, self.starts, self.stops).to_pylist()

    @classmethod
    def of(cls, records: strings.Strings) -> "Block":
        data, bounds = strings.flat(records)
        return cls(data, bounds[:-1], bounds[1:])

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        """A copy of the records of all the blocks."""
        shifts = np.repeat(strings.bounds_of(np.array([len(each.data) for each in blocks]))[:-1], [*map(len, blocks)])
        data, starts, stops = map(
            np.concatenate, zip(*((each.data, each.starts, each.stops) for each in blocks), strict=True)
        )
        return cls(data, starts + shifts, stops + shifts)


def looks_like_tfrecord(head: bytes) -> bool:
    """Also true where the first header is damaged or cut short, so that the reader gets to name the real cause."""
    return starts_a_record(head[:HEADER]) or (b"\0\0" in head[1:8] and not head.startswith((b"\xff\xfe", b"\0\0\xfe")))


def read_blocks(
    file: storage.File,
    compression: Compression | None = None,
    start: int = 0,
    stop: int | None = None,
    block: int = BLOCK,
    grows: bool = False,
) -> Iterator[Block]:
    """The records of a file, or of a range of a plain one that `find_spans` gave.

    With `grows`, blocks of large records are larger, for a reader that has a fixed cost for each block.
    """
    compression = compression or detect(file)
    if compression == "none" and stop is None:
        stop = file.size
    with open_unpacked(file, compression) as stream:
        if start:
            stream.seek(start)
        rest, offset, wanted = np.zeros(0, np.uint8), start, block
        while True:
            size = len(rest) + wanted if stop is None else min(len(rest) + wanted, stop - offset)
            data = _extend(rest, stream, size)
            if len(data) == len(rest):
                break
            bounds = _walk(data)
            found = _checked(file, data, bounds, offset)
            rest, offset = data[bounds[-1] :], offset + int(bounds[-1])
            usual = block * (3 if grows and len(found) < _FEW_RECORDS else 1)
            wanted = max(usual, _next_size(file, rest, offset) - len(rest))
            if len(found):
                yield found
    if len(rest) and stop not in (None, file.size):
        raise DataError(
            f"{file.path}: the record at byte {offset:,} holds what looks like other records, so the file cannot be "
            "read in pieces. Compress it with gzip, which is read from the start."
        )
    if len(rest) or (stop is not None and offset < stop):
        raise DataError(f"{file.path} is cut short in the record at byte {offset:,}. Copy or write it again.")


def _extend(rest: Array, stream: io.RawIOBase, size: int) -> Array:
    data, filled = np.empty(size, np.uint8), len(rest)
    data[:filled] = rest
    while filled < size and (count := stream.readinto(data.data[filled:])):
        filled += count
    return data[:filled]


def _walk(data: Array) -> Array:
    """The bounds of the whole frames at the start of `data`, taking their lengths on trust."""
    view, size, at, bounds = data.data, len(data), 0, [0]
    while at + OVERHEAD <= size and (at := at + _LENGTH(view, at)[0] + OVERHEAD) <= size:
        bounds.append(at)
    return np.array(bounds)


def _checked(file: storage.File, data: Array, bounds: Array, offset: int) -> Block:
    if (wrong := first_damaged(data, bounds)) is not None:
        raise _damaged(file, offset + int(bounds[wrong]))
    return Block(data, bounds[:-1] + HEADER, bounds[1:] - FOOTER, offset)


def _next_size(file: storage.File, rest: Array, offset: int) -> int:
    """The size of the frame that `rest` begins, checked before anything is allocated for it."""
    if len(rest) < HEADER:
        return HEADER
    header = rest[:HEADER].tobytes()
    if not starts_a_record(header):
        if offset == 0 and not looks_like_tfrecord(header):
            raise DataError(f"{file.path} is not a TFRecord file: it starts with {header!r}.")
        raise _damaged(file, offset)
    if (length := _LENGTH(header)[0]) > MAX_RECORD:
        raise DataError(
            f"{file.path}: the record at byte {offset:,} has {length:,} bytes; the limit is {MAX_RECORD:,}."
        )
    return length + OVERHEAD


def _damaged(file: storage.File, offset: int) -> DataError:
    return DataError(f"{file.path}: wrong CRC in the record at byte {offset:,}. The file is damaged: copy it again.")


def find_spans(file: storage.File, span_bytes: int) -> list[tuple[int, int]]:
    """Byte ranges of whole records that cover a plain file, found without reading much of it."""
    if (count := -(-file.size // span_bytes)) < 2:
        return [(0, file.size)]
    with storage.open_file(file) as stream:
        found = {_record_near(stream, file.size * index // count, span_bytes) for index in range(1, count)}
    edges = sorted({0, *(edge for edge in found if edge is not None)})
    return list(zip(edges, [*edges[1:], file.size], strict=True))


def _record_near(stream: io.RawIOBase, offset: int, span_bytes: int) -> int | None:
    """The first place after `offset` from which valid headers follow one another to the end of a window.

    Records nested in a payload can still fool this. The span before such a place then ends in mid-record, which
    `read_blocks` refuses.
    """
    stream.seek(offset)
    data = _extend(np.zeros(0, np.uint8), stream, min(max(span_bytes // 8, _SHORTEST_PROBE), _PROBE))
    if len(data) < HEADER:
        return None
    view = words(data)
    places = np.flatnonzero(view[4:-4] == 0)
    places = places[(view[places] <= MAX_RECORD) & (view[places + 8] == length_crcs(view[places]))]
    good: set[int] = set()
    for place in reversed(places.tolist()):
        following = place + int(view[place]) + OVERHEAD
        if following in good or following + HEADER > len(data):
            good.add(place)
    return offset + min(good) if good else None
