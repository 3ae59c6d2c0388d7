"""Some columns of any table, as text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.formats.rows import Rows, TextOptions
from beam_pipeline.formats.tables import arrow_types, jsonl
from beam_pipeline.formats.tables.batch import TEXT, Batch
from beam_pipeline.formats.tables.delimited import Delimited, read_delimited, survey_delimited
from beam_pipeline.formats.tables.header import Expected
from beam_pipeline.formats.tables.jsonl import JsonLines, read_json, survey_json
from beam_pipeline.formats.tables.kinds import is_json_lines, sniff
from beam_pipeline.formats.tables.names import find, is_position, option, shown
from beam_pipeline.formats.tables.parquet import Parquet, read_parquet, survey_parquet
from beam_pipeline.formats.tables.scan import Scan
from beam_pipeline.formats.tables.text import Span

Table: TypeAlias = Delimited | JsonLines | Parquet


@dataclass(frozen=True)
class ColumnSpec:
    """`count` columns, the label included. With `optional_last`, a file may lack the last of them."""

    flag: str
    options: TextOptions
    columns: tuple[str, ...] | None
    count: int
    numeric_last: bool
    optional_last: bool = False


@dataclass(frozen=True)
class ColumnSource:
    """`picked` holds the index in the table of each column that is read."""

    file: storage.File
    table: Table
    picked: tuple[int, ...]
    ragged: bool

    @property
    def spans(self) -> tuple[Span, ...]:
        return self.table.spans

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.table.warnings

    @property
    def width(self) -> int:
        return len(self.picked)

    @property
    def names(self) -> tuple[str, ...] | None:
        """What the file calls the columns that are read."""
        if not self.table.names or (isinstance(self.table, Delimited) and not self.table.header):
            return None
        return tuple(self.table.names[index] for index in self.picked)

    @property
    def decimal_comma(self) -> bool:
        """Whether the last column has decimal commas, for `parse_labels`."""
        return isinstance(self.table, Delimited) and self.picked[-1] in self.table.decimal_commas


def survey_columns(file: storage.File, spec: ColumnSpec, span_bytes: int, ids: bool = False) -> ColumnSource:
    """With `ids`, the file is one of labels: the first two columns are ids."""
    flag = "--label-columns" if ids else "--columns"
    wanted = spec.columns or ()
    if wanted and len(wanted) not in (spec.count, spec.count - spec.optional_last):
        raise UsageError(f"{flag} {','.join(wanted)} names {len(wanted)} columns; expected {spec.count}.")
    table = _survey(file, spec, span_bytes, ids)
    picked = _pick(file.path, table, spec, flag) if table.names else range(len(wanted) or spec.count)
    if len(set(picked)) < len(picked):
        raise UsageError(f"{flag} {','.join(wanted)} names one column of {file.path} twice.")
    if isinstance(table, Parquet) and table.names:
        for index in picked:
            arrow_types.kind_of(file.path, table.names[index], table.types[index], lists=False)
    return ColumnSource(file, table, tuple(picked), bool(wanted))


def _survey(file: storage.File, spec: ColumnSpec, span_bytes: int, ids: bool) -> Table:
    start = sniff(file)
    if start.kind == "tfrecord":
        raise DataError(f"{file.path} holds TFRecords or other binary data. {spec.flag} takes text or Parquet.")
    if start.kind == "parquet":
        return survey_parquet(file, span_bytes)
    scan = Scan(file, start, spec.flag, spec.options, span_bytes)
    if is_json_lines(file.path, scan.head):
        return survey_json(scan)
    columns, numeric = spec.columns or (), None
    if spec.numeric_last and not columns:
        numeric = spec.count - 1
    elif spec.numeric_last and len(columns) == spec.count and is_position(columns[-1]):
        numeric = max(int(columns[-1]) - 1, 0)
    if spec.optional_last and len(columns) == spec.count:
        columns = columns[:-1]
    return survey_delimited(scan, spec.options, Expected(columns, numeric, joined=ids))


def _pick(path: str, table: Table, spec: ColumnSpec, flag: str) -> Sequence[int]:
    width, has = len(table.names), f"{len(table.names)} column{'s' * (len(table.names) != 1)} ({shown(table.names)})"
    hint = f" If that is wrong, pass {option(spec.flag, 'delimiter', 'SIGN')}." if isinstance(table, Delimited) else ""
    if not spec.columns:
        if width > spec.count:
            example = ",".join(str(index + 1) for index in range(spec.count))
            raise DataError(f"{path} has {has}; expected {spec.count}. Choose them, as in {flag} {example}.")
        if width < spec.count - spec.optional_last:
            raise DataError(f"{path} has {has}; expected {spec.count}.{hint}")
        return range(width)
    picked = []
    for place, column in enumerate(spec.columns, 1):
        index = find(table.names, column)
        if index is None and spec.optional_last and place == spec.count:
            break
        if index is None:
            if isinstance(table, Delimited) and width > 1:
                hint = "" if table.header else f" If it has a header, pass {option(spec.flag, 'header', 'yes')}."
            raise DataError(f"{path} has no column {column!r}, which {flag} asks for. It has {has}.{hint}")
        picked.append(index)
    return picked


def read_batches(source: ColumnSource, span: Span, ids: int = 0) -> Iterator[Batch]:
    """Columns "0", "1", ... of text. The first `ids` of them must be exact where the file has numbers."""
    table, places = source.table, {str(place): index for place, index in enumerate(source.picked)}
    if isinstance(table, Delimited):
        yield from read_delimited(table, span, places, "bad_row", ragged=source.ragged, padded=True)
        return
    names = {place: table.names[index] if table.names else "" for place, index in places.items()}
    if isinstance(table, Parquet):
        for batch in read_parquet(table, span, list(names.values()) if table.names else []):
            batch = replace(batch, columns={place: batch.columns[name] for place, name in names.items()})
            for place in places:
                batch = arrow_types.as_text(batch, place, int(place) < ids, "bad_row")
            yield batch
        return

    def convert(record: jsonl.Record) -> jsonl.Record:
        return {place: jsonl.as_text(name, record.get(name), int(place) < ids) for place, name in names.items()}

    for batch in read_json(table, span, convert, {}, "bad_row"):
        yield batch if batch.columns else replace(batch, columns={place: pa.array([], TEXT) for place in places})


def read_columns(source: ColumnSource, span: Span) -> Iterator[Rows]:
    """Columns "0", "1", ... of large_string, untrimmed, and `line`."""
    return (Rows(batch.table(), batch.rejected()) for batch in read_batches(source, span))
