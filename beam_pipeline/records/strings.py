"""Columns of byte strings, cut and joined in Arrow's C++ rather than a row at a time in Python."""

import functools
import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Strings: TypeAlias = pa.LargeBinaryArray
BYTES = pa.large_binary()
_MANY, _SHORT = 1000, 128
MOST_SHARING = 1 << 19  # rows. Smaller columns would keep the bounds of a longer one alive
# By width: the bounds that live columns of strings of that width share, so that they need be neither made nor read.
_even_bounds = weakref.WeakValueDictionary[int, Array]()


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column in one piece; no copy if it already is."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def bounds_of(sizes: Array) -> Array:
    """[0, s0, s0 + s1, ...]: the edges of pieces of these sizes."""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    return bounds


def cut(data: Any, bounds: Array) -> Strings:
    """`data` as the strings between rising `bounds`, without a copy."""
    edges = np.ascontiguousarray(bounds, np.int64)
    return pa.Array.from_buffers(BYTES, len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(data)])


def pick(data: Any, starts: Array, stops: Array, order: Array | None = None) -> Strings:
    """Copies of rising ranges of `data` that do not overlap; in `order`, if one is given."""
    bounds = np.zeros(2 * len(starts) + 1, np.int64)
    bounds[1::2], bounds[2::2] = starts, stops
    return cut(data, bounds).take(2 * (np.arange(len(starts)) if order is None else order) + 1)


def flat(strings: Strings) -> tuple[Array, Array]:
    """The bytes of all strings, and their bounds from 0, without a copy."""
    if not len(strings):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    bounds = _bounds(strings)
    data = np.frombuffer(strings.buffers()[2] or b"", np.uint8)[bounds[0] : bounds[-1]]
    return data, bounds - bounds[0] if bounds[0] else bounds


def _bounds(strings: Strings) -> Array:
    bounds = np.frombuffer(strings.buffers()[1], np.int64, len(strings) + 1, strings.offset * 8)
    bounds.flags.writeable = False
    return bounds


def sizes(strings: Strings) -> Array:
    return np.diff(_bounds(strings)) if len(strings) else np.zeros(0, np.int64)


def merge(strings: Strings, bounds: Array) -> Strings:
    """Joins each run of strings between `bounds` into one, without a copy."""
    data, edges = flat(strings)
    return cut(data, edges[bounds])


@functools.lru_cache(maxsize=256)
def _scalar(value: bytes) -> pa.Scalar:
    return pa.scalar(value, BYTES)


def cells(strings: Strings) -> Array | None:
    """Many short strings of one width as a NumPy array, in which they move three times as fast as in Arrow; or None.

    References, the headers of records and most ids are such.
    """
    if len(strings) < _MANY or not isinstance(strings, pa.LargeBinaryArray) or strings.null_count:
        return None
    (_, offsets, data), bounds = strings.buffers(), _bounds(strings)
    width, rest = divmod(int(bounds[-1] - bounds[0]), len(strings))
    if rest or width > _SHORT:
        return None
    shared = _even_bounds.get(width)
    if (shared is None or shared.ctypes.data != offsets.address) and (np.diff(bounds) != width).any():
        return None
    return np.ndarray(len(strings), f"V{width}", data or b"", int(bounds[0]))


def of_width(data: Any, width: int, rows: int) -> Strings:
    """`data` as so many strings of one width, without a copy."""
    if not _MANY <= rows <= MOST_SHARING:
        return cut(data, np.arange(rows + 1) * width)
    if (shared := _even_bounds.get(width)) is None or len(shared) <= rows:
        shared = _even_bounds[width] = np.arange(rows * 5 // 4) * width
        shared.flags.writeable = False
    return cut(data, shared[: rows + 1])


def take(column: pa.Array, places: Array) -> pa.Array:
    """`column.take`, for a column of any type and places that all lie within it."""
    return taker(column)(places) if 4 * len(places) >= len(column) else column.take(places)


def taker(column: pa.Array) -> Callable[[Array], pa.Array]:
    """`take` for a column that is taken from many times. It looks at the whole column once."""
    found = cells(column)
    return column.take if found is None else lambda places: fixed(found.take(places))


def swapped(first: Strings, second: Strings, where: pa.BooleanArray) -> tuple[Strings, Strings]:
    """The two columns, with their values exchanged in some rows."""
    one, other = cells(first), cells(second)
    if one is None or other is None or one.dtype != other.dtype:
        return pc.if_else(where, second, first), pc.if_else(where, first, second)
    both, own = np.concatenate([one, other]), np.arange(len(one))
    shift = where.to_numpy(zero_copy_only=False) * len(one)
    return fixed(both.take(own + shift)), fixed(both.take(own + len(one) - shift))


def concat(*columns: Strings | bytes) -> Strings:
    """Joins the columns row by row. A plain `bytes` is repeated in every row, and null counts as empty."""
    found = (np.void(each) if isinstance(each, bytes) else cells(each) for each in columns)
    even: list[Any] = list(itertools.takewhile(lambda each: each is not None, found))
    if len(even) == len(columns) and (shape := np.broadcast_shapes(*(each.shape for each in even))):
        rows = np.empty(shape, [(str(at), each.dtype) for at, each in enumerate(even)])
        for at, each in enumerate(even):
            rows[str(at)] = each
        return fixed(rows)
    parts = [_scalar(column) if isinstance(column, bytes) else column for column in (*columns, b"")]
    return pc.binary_join_element_wise(*parts, null_handling="replace")


def fixed(values: Array) -> Strings:
    """Each row of an array as its own bytes."""
    rows = np.ascontiguousarray(values)
    width = rows.nbytes // max(len(rows), 1)
    return of_width(rows.reshape(-1).view(np.uint8) if width else b"", width, len(rows))


def slabs(weights: Array, limit: int) -> Iterator[tuple[int, int]]:
    """(start, stop) of consecutive runs of rows that weigh at most `limit`, or are a single row."""
    bounds, start = bounds_of(weights), 0
    while start < len(weights):
        stop = max(start + 1, int(np.searchsorted(bounds, bounds[start] + limit, "right")) - 1)
        yield start, stop
        start = stop


def runs(keys: Array) -> Iterator[tuple[int, int, int]]:
    """(key, start, stop) of each run of equal integers."""
    if len(keys):
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        yield from zip(keys[starts].tolist(), starts.tolist(), [*starts[1:].tolist(), len(keys)], strict=True)


def sorting(hashes: Array, *ties: Array) -> Array:
    """`np.argsort` for uint64 hashes, but faster: it sorts their high bits with the row in the low ones.

    Equal hashes go by the first of `ties`, then by the next, and last by their rows.
    """
    bits = len(hashes).bit_length()
    order = (np.sort(hashes >> bits << bits | np.arange(len(hashes), dtype=np.uint64)) & (1 << bits) - 1).view(np.int64)
    found = hashes[order]
    if not (found[1:] > found[:-1] if ties else found[1:] >= found[:-1]).all():
        alike = (found[1:] ^ found[:-1]) >> bits == 0  # only neighbours with equal high bits can be out of order
        rows = order[at := np.flatnonzero(np.r_[alike, False] | np.r_[False, alike])]
        order[at] = rows[np.lexsort([*(column[rows] for column in reversed(ties)), found[at]])]
    return order
