"""Arrow columns to tf.Example and tf.SequenceExample bytes, a column at a time.

The result is what protobuf writes, with features sorted by name. Protobuf itself needs a Python message for each
row, which is many times slower. The encoder of tfx-bsl orders the features differently in every process.
"""

import functools
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.records import strings
from beam_pipeline.records.strings import BYTES, Array, Strings, concat

FIELD_1, FIELD_2, FIELD_3 = b"\x0a", b"\x12", b"\x1a"  # tags of length-delimited fields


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


def _feature_parts(values: pa.Array, bounds: Array) -> tuple[Strings, Strings]:
    """One Feature message for each run of values, as its headers and the rest. The rest may be large."""
    if values.null_count:
        raise ValueError("a list of a tf.Example cannot hold nulls")
    if pa.types.is_null(values.type):
        return strings.cut(b"", bounds), strings.cut(b"", bounds)
    if pa.types.is_floating(values.type):
        floats = np.ascontiguousarray(values.to_numpy(), "<f4")
        tag, packed = FIELD_2, strings.cut(floats.view(np.uint8), bounds * 4)
    elif pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        tag, packed = FIELD_3, strings.merge(varints(values.cast(pa.int64()).to_numpy()), bounds)
    else:
        listed = strings.merge(field(FIELD_1, values.cast(BYTES)), bounds)
        return varints(strings.sizes(listed), FIELD_1), listed
    sizes = strings.sizes(packed)
    header = pc.if_else(sizes > 0, varints(sizes, FIELD_1), pa.scalar(b"", BYTES))
    return concat(varints(strings.sizes(header) + sizes, tag), header), packed


def _features(values: pa.Array, bounds: Array) -> Strings:
    return concat(*_feature_parts(values, bounds))


def _entry_header(name: str, sizes: Array, *more: Strings) -> Strings:
    """What comes before a value of each of these sizes in a map entry, and then `more`."""
    key, value = key_field(name.encode()), varints(sizes, FIELD_2)
    return concat(varints(len(key) + strings.sizes(value) + sizes, FIELD_1), key, value, *more)


def _entries(name: str, values: Strings) -> Strings:
    return concat(_entry_header(name, strings.sizes(values)), values)


def _entry_parts(name: str, column: pa.Array | pa.ChunkedArray) -> tuple[Strings, Strings]:
    """Joining these is left to the caller, so that large values are not copied once for each level of headers."""
    column = strings.whole(column)
    headers, rest = _feature_parts(*_as_lists(column))
    headers = _entry_header(name, strings.sizes(headers) + strings.sizes(rest), headers)
    return pc.if_else(column.is_valid(), headers, pa.scalar(b"", BYTES)) if column.null_count else headers, rest


def entries(name: str, column: pa.Array | pa.ChunkedArray) -> Strings:
    """A column as entries of an Example's feature map. A null gives no entry."""
    if column.type != pa.float32():
        return concat(*_entry_parts(name, column))
    # Labels have few distinct values, so each is encoded once. They are told apart by bits, since -0.0 equals 0.0.
    bits = strings.whole(column).view(pa.int32()).dictionary_encode(null_encoding="encode")
    return concat(*_entry_parts(name, bits.dictionary.view(pa.float32()))).take(bits.indices)


def examples(columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> Strings:
    """One tf.Example a row. Integers and booleans become int64, floats float32, and text and binary bytes."""
    return field(
        FIELD_1, *(part for name in sorted(columns, key=str.encode) for part in _entry_parts(name, columns[name]))
    )


def sequence_examples(context: Mapping[str, pa.Array], lists: Mapping[str, pa.Array]) -> Strings:
    """One tf.SequenceExample a row, with one value a step in each feature list."""
    parts = []
    for name in sorted(lists, key=str.encode):
        values, bounds = _as_lists(strings.whole(lists[name]))
        distinct = values.dictionary_encode()  # a vocabulary is far smaller than a text
        steps = field(FIELD_1, _features(distinct.dictionary, np.arange(len(distinct.dictionary) + 1)))
        parts.append(_entries(name, strings.merge(steps.take(distinct.indices), bounds)))
    encoded = field(FIELD_2, *parts)
    return concat(examples(context), encoded) if context else encoded
