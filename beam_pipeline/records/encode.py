"""Arrow columns to tf.Example and tf.SequenceExample bytes, a column at a time.

The result is what protobuf writes, with features sorted by name. Protobuf itself needs a Python message for each
row, which is many times slower. The encoder of tfx-bsl orders the features differently in every process.
"""

import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.records import strings
from beam_pipeline.records.strings import BYTES, Array, Strings, concat

FIELD_1, FIELD_2, FIELD_3 = b"\x0a", b"\x12", b"\x1a"  # tags of length-delimited fields


class Parts(NamedTuple):
    """A Feature or a map entry for each row, in two parts, so that large values are not copied for each header."""

    headers: Strings
    rest: Strings
    kind: int  # the number of the Feature's one field, or 0 if it has none
    counts: Array  # of the values in that list,
    list_sizes: Array  # and its bytes

    def joined(self) -> Strings:
        return concat(self.headers, self.rest)


def varint_sizes(values: Array) -> Array:
    numbers = values.astype(np.int64, copy=False).view(np.uint64)
    sizes = np.ones(len(numbers), np.int64)
    for shift in range(7, int(numbers.max(initial=0)).bit_length(), 7):
        sizes += numbers >= 1 << shift
    return sizes


def varints(values: Array, tag: bytes = b"") -> Strings:
    """Each value as a varint, after `tag`."""
    numbers: Array = values.astype(np.int64, copy=False).view(np.uint64)
    width = max(-(-int(numbers.max(initial=0)).bit_length() // 7), 1)
    if width == 1 or numbers.min() >> 7 * (width - 1):  # all take equally many bytes, as sizes mostly do
        rows = np.empty((len(numbers), len(tag) + width), np.uint8)
        rows[:, : len(tag)] = list(tag)
        for byte in range(width):
            rows[:, len(tag) + byte] = (numbers >> 7 * byte).astype(np.uint8) | 0x80 * (byte < width - 1)
        return strings.fixed(rows)
    sizes = varint_sizes(values)
    bounds = strings.bounds_of(sizes + len(tag))
    data = np.empty(bounds[-1], np.uint8)
    if tag:
        data[bounds[:-1]] = tag[0]
    at = bounds[:-1] + len(tag)
    while len(at):
        more = numbers > 0x7F
        data[at] = numbers.astype(np.uint8) | (more.view(np.uint8) << 7)
        at, numbers = at[more] + 1, numbers[more] >> 7
    return strings.cut(data, bounds)


def field(tag: bytes, *parts: Strings) -> Strings:
    """A length-delimited field that holds the parts."""
    return concat(varints(sum(map(strings.sizes, parts), np.zeros(1, np.int64)), tag), *parts)


@functools.lru_cache(maxsize=1024)
def key_field(name: bytes) -> bytes:
    return field(FIELD_1, pa.array([name], BYTES))[0].as_py()


def _as_lists(column: pa.Array) -> tuple[pa.Array, Array]:
    """The values of a column of scalars or lists, and each row's bounds among them."""
    if pa.types.is_nested(column.type):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        return column.flatten(), strings.bounds_of(lengths)
    return column.drop_null(), strings.bounds_of(column.is_valid().to_numpy(zero_copy_only=False))


def _feature_parts(values: pa.Array, bounds: Array) -> Parts:
    """One Feature message for each run of values."""
    if values.null_count:
        raise ValueError("a list of a tf.Example cannot hold nulls")
    counts = np.diff(bounds)
    if pa.types.is_null(values.type):
        return Parts(strings.cut(b"", bounds), strings.cut(b"", bounds), 0, counts, counts)
    if pa.types.is_floating(values.type):
        floats = np.ascontiguousarray(values.to_numpy(), "<f4")
        tag, packed = FIELD_2, strings.cut(floats.view(np.uint8), bounds * 4)
    elif pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        tag, packed = FIELD_3, strings.merge(varints(values.cast(pa.int64()).to_numpy()), bounds)
    else:
        listed = strings.merge(field(FIELD_1, values.cast(BYTES)), bounds)
        return Parts(varints(sizes := strings.sizes(listed), FIELD_1), listed, 1, counts, sizes)
    sizes = strings.sizes(packed)
    header = pc.if_else(sizes > 0, varints(sizes, FIELD_1), pa.scalar(b"", BYTES))
    sizes += strings.sizes(header)
    return Parts(concat(varints(sizes, tag), header), packed, tag[0] >> 3, counts, sizes)


def _entry_header(name: str, sizes: Array, *more: Strings) -> Strings:
    """What comes before a value of each of these sizes in a map entry, and then `more`."""
    key, value = key_field(name.encode()), varints(sizes, FIELD_2)
    return concat(varints(len(key) + strings.sizes(value) + sizes, FIELD_1), key, value, *more)


def _entries(name: str, values: Strings) -> Strings:
    return concat(_entry_header(name, strings.sizes(values)), values)


def _entry_parts(name: str, column: pa.Array | pa.ChunkedArray) -> Parts:
    column = strings.whole(column)
    parts = _feature_parts(*_as_lists(column))
    headers = _entry_header(name, strings.sizes(parts.headers) + strings.sizes(parts.rest), parts.headers)
    if column.null_count:
        headers = pc.if_else(column.is_valid(), headers, pa.scalar(b"", BYTES))
    return parts._replace(headers=headers)


def entries(name: str, column: pa.Array | pa.ChunkedArray) -> Strings:
    """A column as entries of an Example's feature map. A null gives no entry."""
    if column.type != pa.float32():
        return _entry_parts(name, column).joined()
    # Labels have few distinct values, so each is encoded once. They are told apart by bits, since -0.0 equals 0.0.
    bits = strings.whole(column).view(pa.int32()).dictionary_encode(null_encoding="encode")
    return _entry_parts(name, bits.dictionary.view(pa.float32())).joined().take(bits.indices)


def parts_of(columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> dict[str, Parts]:
    """Each column as map entries, in the order that they have in an Example."""
    return {name: _entry_parts(name, columns[name]) for name in sorted(columns, key=str.encode)}


def examples_of(columns: Iterable[Parts]) -> Strings:
    return field(FIELD_1, *(part for each in columns for part in (each.headers, each.rest)))


def examples(columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> Strings:
    """One tf.Example a row. Integers and booleans become int64, floats float32, and text and binary bytes."""
    return examples_of(parts_of(columns).values())


def sequence_examples(context: Mapping[str, pa.Array], lists: Mapping[str, pa.Array]) -> Strings:
    """One tf.SequenceExample a row, with one value a step in each feature list."""
    parts = []
    for name in sorted(lists, key=str.encode):
        values, bounds = _as_lists(strings.whole(lists[name]))
        distinct = values.dictionary_encode()  # a vocabulary is far smaller than a text
        steps = field(FIELD_1, _feature_parts(distinct.dictionary, np.arange(len(distinct.dictionary) + 1)).joined())
        parts.append(_entries(name, strings.merge(steps.take(distinct.indices), bounds)))
    encoded = field(FIELD_2, *parts)
    return concat(examples(context), encoded) if context else encoded
