"""The rows of a Parquet file, in steps that are small once they are unpacked."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline import storage
from beam_pipeline.records import strings
from beam_pipeline.tables import arrow_types, parquet_pages, unpacking
from beam_pipeline.tables.batch import TEXT

_DECODED = 7_800_000  # bytes at once. Each batch has a cost of its own, and one of over 8 MiB would be cut in two
_AT_WORST = 64 << 20  # bytes at once, if every value were the longest of its dictionary
_STEP = 256  # rows at once, where their sizes may vary widely
_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}  # any other value takes 8 bytes or more


@contextlib.contextmanager
def opened(file: storage.File, **options: Any) -> Iterator[Any]:
    import pyarrow.parquet as pq

    buffer = 1 << (16 if storage.is_local(file.path) else 20)  # what passes through it is copied once more
    with storage.open_file(file) as stream:
        yield pq.ParquetFile(stream, buffer_size=buffer, pre_buffer=False, page_checksum_verification=True, **options)


def _size(chunk: Any) -> int:
    """The least that a column of a row group unpacks to. The footer counts a dictionary's texts only once."""
    return max(chunk.total_uncompressed_size, chunk.num_values * _WIDTHS.get(chunk.physical_type, 8))


def leaf_sizes(metadata: Any) -> Mapping[str, int]:
    sizes: Counter[str] = Counter()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            sizes[chunk.path_in_schema] += _size(chunk)
    return sizes


def holds(leaf: str, names: Collection[str]) -> bool:
    """Whether a leaf, such as `shop.tags.list.element`, is one of these columns or lies inside one."""
    parts = leaf.split(".")
    return any(".".join(parts[: depth + 1]) in names for depth in range(len(parts)))


def read_groups(file: storage.File, groups: range, names: Collection[str], size: int) -> Iterator[pa.Table]:
    """`size` is the least that these columns unpack to in the whole file."""
    with opened(file) as reader:
        metadata, schema = reader.metadata, reader.schema
        leaves = {at: schema.column(at) for at in range(len(schema)) if holds(schema.column(at).path, names)}
        for group in groups:
            if metadata.row_group(group).num_rows:
                step, packed = _plan(file, metadata, group, leaves, size)
                rows = _read(file, metadata, group, step, leaves, read_dictionary=packed)
                if old := {at: leaf for at, leaf in leaves.items() if leaf.physical_type == "INT96"}:
                    micros = _read(file, metadata, group, step, old, coerce_int96_timestamp_unit="us")
                    rows = map(_with_whole_times, rows, micros)
                yield from rows


def _read(
    file: storage.File, metadata: Any, group: int, step: int, leaves: Mapping[int, Any], **options: Any
) -> Iterator[pa.Table]:
    with opened(file, metadata=metadata, **options) as reader:
        for batch in reader.reader.iter_batches(step, [group], list(leaves), use_threads=False):
            yield arrow_types.flattened(pa.table(batch))


def _plan(file: storage.File, metadata: Any, group: int, leaves: Mapping[int, Any], size: int) -> tuple[int, list[int]]:
    """How many rows to read at once, and which leaves to leave in their dictionaries until they have been measured."""
    described = metadata.row_group(group)
    chunks, rows = {at: described.column(at) for at in leaves}, described.num_rows
    for at, chunk in chunks.items():
        unpacking.check_cell(file.path, chunk.path_in_schema.partition(".list.")[0], chunk.num_values // rows)
        if unpacking.is_dense(_size(chunk), chunk.total_compressed_size):
            parquet_pages.check_pages(file, chunk, leaves[at].max_repetition_level)
    unpacking.check_row(file.path, usual := sum(map(_size, chunks.values())) // rows)
    unpacking.check_total(file, size, parquet_pages.FIX)
    # Lists whose values divide evenly among the rows are nearly always vectors of one length.
    uneven = (each for each in chunks.values() if each.physical_type == "BYTE_ARRAY" or each.num_values % rows)
    even = sum(map(_size, uneven)) <= _AT_WORST
    step, packed = max(1, min(_DECODED // max(usual, 1), rows, _STEP**2 if even else _STEP)), []
    for at, chunk in chunks.items():
        per_row = -(-chunk.num_values // rows)
        if chunk.physical_type != "BYTE_ARRAY" or not any("DICTIONARY" in each for each in chunk.encodings):
            continue
        longest = max(chunk.total_uncompressed_size, 1)
        if longest * per_row * min(step, _STEP) > _AT_WORST:  # worth a look at the dictionary
            read = functools.partial(_read, file, metadata, group, step, {at: leaves[at]}, read_dictionary=[at])
            longest = max(_longest(read()), 1)
            if longest * chunk.num_values > unpacking.most(file):  # measured now, before any row has been passed on
                for total in itertools.accumulate(int(unpacking.row_bytes(file.path, each).sum()) for each in read()):
                    unpacking.check_total(file, total, parquet_pages.FIX)
            if leaves[at].max_repetition_level and longest * chunk.num_values > _AT_WORST * 16:
                packed.append(at)  # any one row may hold most of the values
        step = max(1, min(step, _AT_WORST // (longest * max(per_row, 1))))
    return step, packed


def _longest(pieces: Iterator[pa.Table]) -> int:
    """The longest value of a leaf's dictionary, all of which comes with the first row that has a value."""
    for rows in pieces:
        values = strings.whole(rows.column(0))
        while arrow_types.is_list(values.type):
            values = values.values
        if not pa.types.is_dictionary(values.type):  # a decimal
            break
        if len(values.dictionary):
            return pc.max(pc.binary_length(values.dictionary)).as_py()
    return 0


def _with_whole_times(rows: pa.Table, micros: pa.Table) -> pa.Table:
    for name in micros.column_names:
        times = _int96_text(strings.whole(rows[name]), strings.whole(micros[name]))
        rows = rows.set_column(rows.column_names.index(name), name, times)
    return rows


def _int96_text(nanos: pa.Array, micros: pa.Array) -> pa.Array:
    """The INT96 timestamps of Spark, Hive and Impala. In nanoseconds, Arrow wraps those outside 1677 to 2262 around.

    In microseconds it loses three digits, which the wrapped number still has.
    """
    if arrow_types.is_list(nanos.type):
        bounds = strings.bounds_of(pc.list_value_length(nanos).fill_null(0).to_numpy())
        texts = _int96_text(nanos.flatten(), micros.flatten())
        return pa.LargeListArray.from_arrays(bounds, texts, mask=nanos.is_null())
    rest = pc.subtract(nanos.cast(pa.int64()), pc.multiply(micros.cast(pa.int64()), 1000))
    parts = arrow_types.text(micros.cast(pa.timestamp("us"))), pc.utf8_lpad(rest.cast(TEXT), 3, "0")
    return pc.binary_join_element_wise(*parts, pa.scalar("Z" if nanos.type.tz else "", TEXT), pa.scalar("", TEXT))
