"""Where each feature lies in a block of serialized Examples, found without decoding the values.

All records are walked in step, with NumPy. Only the encoding that protobuf itself writes is followed here; a record in
any other goes through protobuf first, which also decides whether it is valid.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from beam_pipeline.errors import DataError
from beam_pipeline.records import encode, protos, strings
from beam_pipeline.records.strings import BYTES, Array, Strings
from beam_pipeline.records.tfrecord import Block

KINDS = ("none", "bytes", "float", "int64")  # by field number in Feature
NONE, BYTES_LIST, FLOAT_LIST, INT64_LIST = range(4)
MAX_FEATURES = 10_000
_STEPS = 64  # a longer list of bytes is counted by protobuf


@dataclass(frozen=True)
class Entries:
    """One item for each feature of each record, in the order of the bytes."""

    block: Block
    names: list[str]  # sorted as UTF-8
    record: Array
    name: Array  # an index into names
    start: Array  # of the map entry's value field, tag included
    stop: Array
    feature: Array  # where the Feature message starts
    values: Array  # where the list's own fields start
    kind: Array
    count: Array
    order: Array  # sorts the entries by record, then by name

    def named(self, name: str) -> Array:
        """Which entries are of this feature."""
        return self.name == (self.names.index(name) if name in self.names else -1)

    def ids(self, name: str) -> tuple[Array, Strings]:
        """The records where this feature is one non-empty bytes value or one integer, and those values as text."""
        at = np.flatnonzero(self.named(name) & (self.count == 1) & (self.kind != FLOAT_LIST))
        start, stop, _ = _field(self.block.data, self.values[at], self.stop[at])
        at, start, stop = at[stop > start], start[stop > start], stop[stop > start]
        found = strings.pick(self.block.data, start, stop)
        if (integer := self.kind[at] == INT64_LIST).any():
            numbers = np.zeros(len(at), np.uint64)
            for byte in range(10):
                bits = self.block.data.take(start + byte, mode="clip") & 0x7F
                numbers |= (bits * (start + byte < stop)).astype(np.uint64) << 7 * byte
            found = pc.if_else(integer, pa.array(numbers.view(np.int64)).cast(pa.string()).cast(BYTES), found)
        return self.record[at], found


def scan(block: Block, path: str) -> Entries:
    """The entries of `block`; or of a rewritten copy, which the result holds, if any record is encoded unusually."""
    entries, unusual = _scan(block, path)
    if unusual.any():
        records = block.records()
        for index in np.flatnonzero(unusual).tolist():
            records[index] = _rewritten(records[index], f"{path}: the record at byte {_offset(block, index):,}")
        entries, unusual = _scan(Block.of(pa.array(records, BYTES)), path)
        if unusual.any():
            raise DataError(f"{path}: the record at byte {_offset(block, int(unusual.argmax())):,} cannot be read.")
    return entries


def of_columns(columns: Mapping[str, pa.Array]) -> Entries:
    """What `scan` gives for `encode.examples(columns)`, told from the sizes that the encoder knows."""
    named = encode.parts_of(columns)
    parts = list(named.values())
    block = Block.of(encode.examples_of(parts))
    sizes = np.stack([strings.sizes(each.headers) + strings.sizes(each.rest) for each in parts], axis=1)
    ends = np.cumsum(sizes, axis=1)
    ends += (block.stops - ends[:, -1])[:, None]
    present = sizes > 0
    (record, column), stop, used = np.nonzero(present), ends[present], np.any(present, axis=0)
    kind = np.array([each.kind for each in parts])[column]
    count = np.stack([each.counts for each in parts], axis=1)[present]
    values = stop - np.stack([each.list_sizes for each in parts], axis=1)[present]
    feature = values - (1 + encode.varint_sizes(stop - values)) * (kind != NONE)
    start = feature - 1 - encode.varint_sizes(stop - feature)
    names, name = [each for each, kept in zip(named, used, strict=True) if kept], (np.cumsum(used) - 1)[column]
    return Entries(block, names, record, name, start, stop, feature, values, kind, count, np.arange(len(record)))


def ends_of_names(data: Array, starts: Array, stops: Array) -> Iterator[tuple[Array, Array]]:
    """Walks ranges of map entries that `scan` has accepted. Each step gives the ranges that have a further entry, and
    where its name ends."""
    which = np.flatnonzero(starts < stops)
    at = starts[which]
    while len(which):
        key, at, _ = _field(data, at, stops[which])
        yield which, _field(data, key, at)[1]
        more = at < stops[which]
        which, at = which[more], at[more]


def _offset(block: Block, index: int) -> int:
    return max(0, block.offset + int(block.starts[index]) - 12)


def _field(data: Array, at: Array, limit: Array, tag: Array | int = 0x0A) -> tuple[Array, Array, Array]:
    """The content of the length-delimited field at each place, and whether it is one, with this tag, within limit."""
    fine = data.take(at, mode="clip") == tag
    byte = data.take(at + 1, mode="clip")
    size, start = (byte & 0x7F).astype(np.int64), at + 2
    longer = np.flatnonzero(byte > 0x7F)
    for shift in (7, 14, 21):
        if not len(longer):
            break
        byte = data.take(start[longer], mode="clip")
        size[longer] |= (byte & 0x7F).astype(np.int64) << shift
        start[longer] += 1
        fine[longer[byte == 0]] = False
        longer = longer[byte > 0x7F]
    fine[longer] = False
    return start, start + size, fine & (start + size <= limit)


def _only_field(data: Array, at: Array, limit: Array, tag: Array | int = 0x0A) -> tuple[Array, Array]:
    """The start of the content of a message's one field, and whether it has that field alone or nothing."""
    start, stop, fine = _field(data, at, limit, tag)
    fine &= stop == limit
    return np.where(fine, start, limit), fine | (at == limit)


def _scan(block: Block, path: str) -> tuple[Entries, Array]:
    data = block.data if len(block.data) else np.zeros(1, np.uint8)
    at, usual = _only_field(data, block.starts, block.stops)
    record, start, stop = _map_entries(data, at, block.stops, usual, path)

    key, value, fine = _field(data, start, stop)
    usual[record[~fine]] = False
    record, key, value, stop = record[fine], key[fine], value[fine], stop[fine]
    feature, fine = _only_field(data, value, stop, 0x12)
    fine &= value < stop
    kind = np.where(feature < stop, data.take(feature, mode="clip") >> 3, NONE)
    values, one_list = _only_field(data, feature, stop, kind << 3 | 2)
    count, countable = _counts(data, feature, values, stop, kind)
    usual[record[~(fine & one_list & countable & (kind <= INT64_LIST) & ((kind != NONE) | (feature == stop)))]] = False

    keys = strings.pick(data, key, value).dictionary_encode()
    distinct = keys.dictionary.to_pylist()
    ranks = np.empty(len(distinct), np.int64)
    ranks[sorted(range(len(distinct)), key=distinct.__getitem__)] = np.arange(len(distinct))
    name = ranks[keys.indices.to_numpy()]
    names = [each.decode(errors="replace") for each in sorted(distinct)]
    garbled = [index for index, each in enumerate(sorted(distinct)) if names[index].encode() != each]
    usual[record[np.isin(name, garbled)]] = False

    sort_key = record * len(names) + name
    order = np.argsort(sort_key, kind="stable")
    usual[record[order[1:]][np.diff(sort_key[order]) == 0]] = False  # a name given twice
    return Entries(block, names, record, name, value, stop, feature, values, kind, count, order), ~usual


def _map_entries(data: Array, at: Array, limits: Array, usual: Array, path: str) -> tuple[Array, Array, Array]:
    """(record, start, stop) of every map entry. Clears `usual` for the records that hold anything else."""
    record = np.flatnonzero(at < limits)
    at, found = at[record], [(record[:0],) * 3]
    while len(record):
        if len(found) > MAX_FEATURES:
            raise DataError(f"{path}: a record has more than {MAX_FEATURES:,} features, which is the limit.")
        start, stop, fine = _field(data, at, limits[record])
        usual[record[~fine]] = False
        found.append((record[fine], start[fine], stop[fine]))
        more = fine & (stop < limits[record])
        record, at = record[more], stop[more]
    record, start, stop = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(start, kind="stable")
    return record[order], start[order], stop[order]


def _counts(data: Array, feature: Array, values: Array, stop: Array, kind: Array) -> tuple[Array, Array]:
    """The length of each list, and whether it is well formed."""
    count, fine = np.zeros(len(kind), np.int64), np.ones(len(kind), bool)

    lists = np.flatnonzero((kind > BYTES_LIST) & (values < stop))
    packed, alone = _only_field(data, values[lists], stop[lists])
    size, floats = stop[lists] - packed, kind[lists] == FLOAT_LIST
    fine[lists] = alone & (size > 0) & ~(floats & (size % 4 > 0))
    count[lists] = size // 4
    integers = ~floats & (size > 0)
    lists = lists[integers]
    count[lists], fine[lists] = _count_varints(strings.pick(data, packed[integers], stop[lists]))

    lists = np.flatnonzero((kind == BYTES_LIST) & (values < stop))
    at = values[lists]
    for _ in range(_STEPS):
        if not len(lists):
            break
        _, at, fine[lists] = _field(data, at, stop[lists])
        count[lists] += 1
        more = fine[lists] & (at < stop[lists])
        lists, at = lists[more], at[more]
    for index in lists.tolist():
        count[index], fine[index] = _count_bytes(data[feature[index] : stop[index]].tobytes())
    return count, fine


def _count_varints(packed: Strings) -> tuple[Array, Array]:
    data, bounds = strings.flat(packed)
    ends = np.flatnonzero(data < 0x80)
    fine = data[bounds[1:] - 1] < 0x80
    too_long = np.flatnonzero(np.diff(ends, prepend=-1) > 10)
    fine[np.searchsorted(bounds, ends[too_long], "right") - 1] = False
    return np.diff(np.searchsorted(ends, bounds)), fine


def _count_bytes(serialized: bytes) -> tuple[int, bool]:
    try:
        feature = protos.Feature.FromString(serialized)
    except DecodeError:
        return 0, False
    feature.DiscardUnknownFields()
    return len(feature.bytes_list.value), feature.ByteSize() == len(serialized)


def _rewritten(record: bytes, where: str) -> bytes:
    try:
        example = protos.Example.FromString(record)
    except DecodeError:
        raise DataError(f"{where} is not a tf.Example: it starts with {record[:24]!r}.") from None
    if _unknown(example, 2) and _is_sequence_example(record):
        raise DataError(f"{where} is a tf.SequenceExample. Items must be tf.Example records.")
    features = list(example.features.feature.values())
    lists = [getattr(feature, kind) for feature in features if (kind := feature.WhichOneof("kind"))]
    # Protobuf sets aside what has a known number in the wrong form. To drop that would be to lose values.
    if (
        (UnknownFieldSet(example) and not features)
        or any(_unknown(message, 1) for message in (example, example.features, *lists))
        or any(_unknown(feature, 1, 2, 3) for feature in features)
    ):
        raise DataError(f"{where} is not a tf.Example: it is some other protobuf message.")
    example.DiscardUnknownFields()
    return example.SerializeToString()


def _unknown(message: Any, *numbers: int) -> bool:
    return any(field.field_number in numbers for field in UnknownFieldSet(message))


def _is_sequence_example(record: bytes) -> bool:
    try:
        return protos.SequenceExample.FromString(record).HasField("feature_lists")
    except DecodeError:
        return False
