"""A TFRecord frame: 8 bytes of length, their masked CRC-32C, the record, and its masked CRC-32C."""

import array
import bisect
import functools
import io
import itertools
from collections.abc import Iterator
from typing import Any

import google_crc32c
import numpy as np

from beam_pipeline.records import strings
from beam_pipeline.records.strings import Array, Strings
from beam_pipeline.records.words import windows

HEADER, FOOTER = 12, 4
OVERHEAD = HEADER + FOOTER
_SMALL = 768
_MASK = 0xA282EAD8
_BLANK_HEADER = bytes(8) + bytes.fromhex("f62e80b0")  # with a footer of zeros before it, its CRC is that of no bytes
_RESTART = 0x641F6454  # takes the CRC's register from all zeros to all ones


def masked(crcs: Array) -> Array:
    return ((crcs >> 15) | (crcs << 17)) + np.uint32(_MASK)


@functools.cache
def _length_tables() -> tuple[Array, int]:
    """A CRC is affine in its input, so that of a length is the XOR of one table entry for each of its bytes."""
    zero = google_crc32c.value(bytes(8))
    rows = [[google_crc32c.value((byte << 8 * at).to_bytes(8, "little")) for byte in range(256)] for at in range(4)]
    return np.array(rows, np.uint32) ^ np.uint32(zero), zero


def length_crcs(lengths: Array) -> Array:
    """The masked CRCs of lengths below 2**32."""
    tables, zero = _length_tables()
    crcs = np.full(len(lengths), zero, np.uint32)
    for at in range(min(-(-int(lengths.max(initial=0)).bit_length() // 8), 4)):  # a byte of 0 adds nothing
        crcs ^= tables[at][(lengths >> 8 * at) & 0xFF]
    return masked(crcs)


def words(data: Array) -> Array:
    """A view of `data` whose item i is the little-endian uint32 that starts at byte i."""
    return np.ndarray((max(len(data) - 3, 0),), "<u4", data.data, strides=(1,))


def starts_a_record(header: bytes) -> bool:
    crc = google_crc32c.value(header[:8])
    return header[8:HEADER] == (((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF).to_bytes(4, "little")


def _as_seams(*columns: Array | int) -> Array:
    """A seam is a footer and the next header. Each column is one of its four words."""
    found = np.empty((np.size(columns[0]), 4), "<u4")
    found[:, 0], found[:, 1], found[:, 2], found[:, 3] = columns
    return found.view(f"V{OVERHEAD}")[:, 0]


def blank(records: Strings) -> Strings:
    """Frames for `seal` to finish. More bytes may be put into their records first."""
    return strings.concat(_BLANK_HEADER, records, bytes(FOOTER))


def seal(data: Array, bounds: Array) -> None:
    """Fills in the header and footer of each `blank` frame between `bounds`, whose record is now in place."""
    if len(bounds) < 2:
        return
    stops, lengths, view = bounds[1:] - FOOTER, np.diff(bounds) - OVERHEAD, data.data
    # A blank seam leaves a CRC as it was at the start, so each record is read together with the seam before it.
    edges = np.r_[bounds[0] + HEADER, stops]
    if len(stops) * _SMALL < len(data):
        records: Iterator[Any] = (view[start:stop] for start, stop in itertools.pairwise(edges.tolist()))
    else:  # reading a copy of a small record is quicker than making a view of it
        records = map(io.BytesIO(view[edges[0] :]).read, np.diff(edges).tolist())
    # `zip` reuses its tuple, where `map` would make one for each call.
    found = itertools.starmap(google_crc32c.value, zip(records))  # noqa: RUF058
    crcs = masked(np.frombuffer(array.array("I", list(found)), np.uint32))
    headers = length_crcs(lengths)
    windows(data, OVERHEAD)[stops[:-1]] = _as_seams(crcs[:-1], lengths[1:], 0, headers[1:])
    words(data)[[*(bounds[0] + np.array([0, 4, 8])), stops[-1]]] = lengths[0], 0, headers[0], crcs[-1]


def first_damaged(data: Array, bounds: Array) -> int | None:
    """Which of the frames between `bounds` is the first with a wrong CRC, if any is."""
    if _intact(data, bounds):
        return None
    return bisect.bisect(range(len(bounds) - 1), False, key=lambda last: not _intact(data, bounds[: last + 2]))


def _intact(data: Array, bounds: Array) -> bool:
    """Checks all the records with one CRC, since a call for each would cost far more than their bytes do.

    The complement of a record's own CRC clears the register, and `_RESTART` then sets it as at the start. With those in
    place of the seams, the CRC of all the records is that of the last, unless one of them is damaged.
    """
    starts, stops, view, seams = bounds[:-1] + HEADER, bounds[1:] - FOOTER, words(data), windows(data, OVERHEAD)
    if not len(starts):
        return True
    stored, kept = view[stops] - np.uint32(_MASK), seams[stops[:-1]]
    crcs = (stored << 15) | (stored >> 17)
    seams[stops[:-1]] = _as_seams(~crcs[:-1], 0, 0, _RESTART)
    found = google_crc32c.value(data.data[starts[0] : stops[-1]])
    seams[stops[:-1]] = kept
    return bool(found == crcs[-1] and (view[starts - 4] == length_crcs(stops - starts)).all())
