"""Item files of any format, as serialized tf.Examples."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.formats import encode, strings, tfrecord
from beam_pipeline.formats.compression import Compression
from beam_pipeline.formats.rows import TextOptions, rejected_rows
from beam_pipeline.formats.tables import arrow_types, jsonl, names, values
from beam_pipeline.formats.tables.batch import BATCH_BYTES, TEXT, Batch, mask
from beam_pipeline.formats.tables.column_types import JsonTypes, common_type, json_item
from beam_pipeline.formats.tables.columns import Table
from beam_pipeline.formats.tables.delimited import Delimited, read_delimited, survey_delimited
from beam_pipeline.formats.tables.encoding import marked
from beam_pipeline.formats.tables.header import Expected
from beam_pipeline.formats.tables.kinds import is_json_lines, sniff
from beam_pipeline.formats.tables.parquet import Parquet, read_parquet, survey_parquet
from beam_pipeline.formats.tables.scan import Scan
from beam_pipeline.formats.tables.text import Span

_PACKING = 3  # a guess at how much gzip shrinks records


@dataclass(frozen=True)
class ItemSpec:
    flag: str
    options: TextOptions
    id_field: str
    types: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class ItemSource:
    """`types` maps a table's columns to int, float or text, or to empty for one that holds no value."""

    file: storage.File
    spans: tuple[Span, ...]
    id_name: str
    size: int
    types: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    table: Table | None = None
    compression: Compression = "none"

    @property
    def numbered(self) -> bool:
        """Whether `lines` count from the start of the file rather than of the span."""
        return self.table is not None


@dataclass(frozen=True)
class ItemRows:
    """One tf.Example an item. With `in_place`, `block.offset` is where `block.data` is in the file."""

    block: tfrecord.Block
    lines: strings.Array
    rejected: pa.Table
    in_place: bool


def survey_items(file: storage.File, spec: ItemSpec, span_bytes: int) -> ItemSource:
    for _, kind in spec.types:
        values.check_type(kind, "--item-types")
    start = sniff(file)
    if not start.head:
        return ItemSource(file, (Span(),), spec.id_field, 0, compression=start.compression)
    # One or two bytes are no table, and what is left of a record's length can look like a blank line or a comment.
    stub = len(start.head) < 3 and (start.head not in (b"\n", b"\r\n") or "tfr" in file.path.rpartition("/")[2])
    if start.kind == "tfrecord" or (stub and not marked(start.head)):
        return _survey_records(file, spec, start.compression, span_bytes)
    table: Table
    if start.kind == "parquet":
        table = survey_parquet(file, span_bytes)
        columns = zip(table.names, table.types, strict=True)
        types = {name: arrow_types.kind_of(file.path, name, kind, lists=True) for name, kind in columns}
    else:
        scan = Scan(file, start, spec.flag, spec.options, span_bytes)
        if is_json_lines(file.path, scan.head):
            seen = JsonTypes(file.path, spec.id_field)
            table = jsonl.survey_json(scan, seen.add)
            if seen.id_name is None and table.names:
                raise _no_id(file.path, table, spec)
            return _source(file, table, spec.id_field if seen.id_name is None else seen.id_name, seen.types)
        table = survey_delimited(scan, spec.options, Expected((spec.id_field,)))
        names.check_distinct(file.path, table.names)
        types = dict.fromkeys(table.names, "text")
        for name, kind in spec.types:
            if (index := names.find(table.names, name)) is not None:
                types[table.names[index]] = kind
    return _source(file, table, _id_name(file.path, table, spec), types)


def _source(file: storage.File, table: Table, id_name: str, types: dict[str, str]) -> ItemSource:
    types = {**types, id_name: "text"} if table.names else {}
    return ItemSource(file, table.spans, id_name, table.size, types, table.warnings, table)


def _id_flag(spec: ItemSpec) -> str:
    return "--id-field-2" if spec.flag.endswith("-2") else "--id-field"


def _survey_records(file: storage.File, spec: ItemSpec, compression: Compression, span_bytes: int) -> ItemSource:
    if names.is_position(spec.id_field):
        raise UsageError(
            f"{_id_flag(spec)} {spec.id_field} is a position, but the features of the TFRecords in {file.path} have "
            "no order. Give the feature's name; `pairfold inspect` lists them."
        )
    if compression != "none":
        return ItemSource(file, (Span(),), spec.id_field, file.size * _PACKING, compression=compression)
    spans = tuple(Span(start, stop) for start, stop in tfrecord.find_spans(file, span_bytes))
    return ItemSource(file, spans, spec.id_field, file.size)


def _no_id(path: str, table: Table, spec: ItemSpec) -> DataError:
    fix = f"It has {names.shown(table.names)}. Name the one with the id, or its position, with {_id_flag(spec)}."
    if isinstance(table, Delimited) and not table.header:
        fix = (
            f"It seems to have no header: give the id's position, as in {_id_flag(spec)} 1, or pass "
            f"{names.option(spec.flag, 'header', 'yes')}."
        )
    if isinstance(table, Delimited) and len(table.names) == 1:
        fix += f" If it has more columns, pass {names.option(spec.flag, 'delimiter', 'SIGN')}."
    return DataError(f"{path} has no column {spec.id_field!r}. {fix}")


def _id_name(path: str, table: Table, spec: ItemSpec) -> str:
    if not table.names:
        return spec.id_field
    index = names.find(table.names, spec.id_field)
    if index is None:
        raise _no_id(path, table, spec)
    if isinstance(table, Parquet):
        arrow_types.kind_of(path, table.names[index], table.types[index], lists=False)
    return table.names[index]


def settle_types(sources: Iterable[ItemSource]) -> dict[str, str]:
    """The type of each column over all the files of one side."""
    seen: dict[str, dict[str, str]] = {}
    for source in sorted(sources, key=lambda each: each.file.path):
        for name, kind in source.types.items():
            seen.setdefault(name, {}).setdefault(kind, source.file.path)
    settled = {}
    for name, paths in sorted(seen.items()):
        settled[name] = "empty"
        for kind in sorted(paths):
            if (common := common_type(settled[name], kind)) is None:
                raise DataError(
                    f"feature {name!r} is {settled[name]} in {paths[settled[name]]} and {kind} in {paths[kind]}. "
                    f"A feature has one type; a CSV or TSV column gets one from --item-types {name}:{settled[name]}."
                )
            settled[name] = common
    return settled


def read_items(source: ItemSource, span: Span, types: Mapping[str, str]) -> Iterator[ItemRows]:
    table = source.table
    if table is None:
        yield from _read_records(source, span)
        return
    kinds = {name: types.get(name, kind) for name, kind in source.types.items() if name != source.id_name}
    if isinstance(table, Delimited):
        batches = _delimited_items(source, table, span, kinds)
    elif isinstance(table, Parquet):
        batches = _parquet_items(source, table, span, kinds)
    else:
        batches = jsonl.read_json(table, span, functools.partial(_json_features, source), kinds, "bad_item")
    for batch in batches:
        yield from _encoded(batch)


def _read_records(source: ItemSource, span: Span) -> Iterator[ItemRows]:
    line = 1
    for block in tfrecord.read_blocks(source.file, source.compression, span.start, span.stop):
        yield ItemRows(block, np.arange(line, line + len(block)), rejected_rows(), source.compression == "none")
        line += len(block)


def _json_features(source: ItemSource, record: jsonl.Record) -> jsonl.Record:
    id_, kinds = json_item(source.id_name, record)
    if not kinds.items() <= source.types.items():
        for name, kind in kinds.items():
            if name not in source.types or common_type(source.types[name], kind) != source.types[name]:
                raise DataError(f"{source.file.path} changed during the run. Run again when it is complete.")
    return {source.id_name: id_, **{name: record[name] for name in kinds}}


def _with_ids(batch: Batch, name: str) -> Batch:
    ids = values.trim(batch.columns[name])
    return batch.with_column(name, ids).reject(values.is_empty(ids), "bad_item", f"its {name!r} is empty")


def _delimited_items(source: ItemSource, table: Delimited, span: Span, kinds: Mapping[str, str]) -> Iterator[Batch]:
    for batch in read_delimited(table, span, {name: index for index, name in enumerate(table.names)}, "bad_item"):
        if table.names:
            batch = _with_ids(batch, source.id_name)
        for name, kind in kinds.items():
            if (own := source.types[name]) != "text":
                cells = values.trim(batch.columns[name])
                numbers = values.parse_numbers(
                    cells, own, table.names.index(name) in table.decimal_commas, finite=False
                )
                bad = mask(numbers.is_null()) & ~values.is_empty(cells)
                batch = batch.with_column(name, numbers).reject(
                    bad, "bad_item", functools.partial(_why, name, own), cells
                )
                batch = arrow_types.as_feature(batch, name, kind)
        yield batch


def _why(name: str, kind: str, cell: str) -> str:
    return f"{name}: {values.explain(cell, kind)}"


def _parquet_items(source: ItemSource, table: Parquet, span: Span, kinds: Mapping[str, str]) -> Iterator[Batch]:
    for batch in read_parquet(table, span, table.names):
        batch = _with_ids(arrow_types.as_text(batch, source.id_name, True, "bad_item"), source.id_name)
        for name, kind in kinds.items():
            batch = arrow_types.as_feature(batch, name, kind)
        yield batch


def _weights(columns: Sequence[pa.Array]) -> strings.Array:
    """About how many bytes each row's values take."""
    total = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if pa.types.is_large_list(column.type):
            total += np.diff(strings.bounds_of(_weights([column.values]))[column.offsets.to_numpy()])
        else:
            total += strings.sizes(column) + 2 if column.type in (TEXT, strings.BYTES) else 8
    return total


def _encoded(batch: Batch) -> Iterator[ItemRows]:
    """In pieces, since names repeat in every record: a table of short cells grows many times over."""
    rejected = batch.rejected()
    if not len(batch.lines):
        yield ItemRows(tfrecord.Block.of(pa.array([], strings.BYTES)), batch.lines, rejected, False)
        return
    weights = _weights(list(batch.columns.values())) + sum(len(name.encode()) + 12 for name in batch.columns)
    for start, stop in strings.slabs(weights, 2 * BATCH_BYTES):
        records = encode.examples({name: column[start:stop] for name, column in batch.columns.items()})
        yield ItemRows(tfrecord.Block.of(records), batch.lines[start:stop], rejected, False)
        rejected = rejected_rows()
