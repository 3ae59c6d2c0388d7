"""Surveying and reading Parquet. A row's `line` is its number in the file, from 1."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.formats import strings
from beam_pipeline.formats.rows import MAX_SHOWN
from beam_pipeline.formats.tables.arrow_types import flattened
from beam_pipeline.formats.tables.batch import BATCH_BYTES, Batch
from beam_pipeline.formats.tables.names import check_distinct, check_width
from beam_pipeline.formats.tables.table import Table, Wanted
from beam_pipeline.formats.tables.text import Span

_STEP = 256  # rows decoded at once: the sizes in the footer say little about dictionary-encoded values


@dataclass(frozen=True, kw_only=True)
class Parquet(Table):
    """`names` and `types` are those of the columns once structs are flattened."""

    file: storage.File

    def read(self, span: Span, wanted: Wanted) -> Iterator[Batch]:
        groups, line = list(range(span.start, span.stop or 0)), span.first_line
        if not groups or not self.names:
            return
        names = {name: self.names[index] for name, index in wanted.columns.items()}
        with _opened(self.file) as source:
            tops = [
                top for top in source.schema_arrow.names if any(f"{n}.".startswith(f"{top}.") for n in names.values())
            ]
            sizes = (source.metadata.row_group(index) for index in groups)
            widest = max(group.total_byte_size // max(group.num_rows, 1) for group in sizes)
            step = min(max(BATCH_BYTES // 4 // max(widest, 1), 1), _STEP)
            for rows in _gathered(source.iter_batches(step, groups, tops, use_threads=False)):
                yield _batch(flattened(rows), names, line)
                line += len(rows)


@contextlib.contextmanager
def _opened(file: storage.File) -> Iterator[pq.ParquetFile]:
    with storage.open_file(file) as source:
        try:
            yield pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise DataError(f"{file.path} cannot be read as Parquet; it may be damaged or cut short: {error}") from None


def survey_parquet(file: storage.File, span_bytes: int) -> Parquet:
    with _opened(file) as source:
        groups = [source.metadata.row_group(index) for index in range(source.metadata.num_row_groups)]
        sizes = np.array([group.total_byte_size for group in groups], np.int64)
        rows = strings.bounds_of(np.array([group.num_rows for group in groups], np.int64))
        table = flattened(pa.Table.from_batches([], source.schema_arrow))
        fields = [(field.name, field.type) for field in table.schema if not field.name.startswith("__index_level_")]
    names = tuple(name for name, _ in fields)
    check_width(file.path, len(names))
    check_distinct(file.path, names)
    spans = tuple(Span(start, stop, int(rows[start]) + 1) for start, stop in strings.slabs(sizes, span_bytes))
    return Parquet(file=file, spans=spans or (Span(0, 0),), names=names, types=tuple(kind for _, kind in fields))


def _gathered(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.get_total_buffer_size() + 8 * len(batch)
        if size >= BATCH_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _batch(rows: pa.Table, names: Mapping[str, str], line: int) -> Batch:
    def show(lines: strings.Array) -> list[str]:
        picked = rows.take(lines - line)
        try:
            return [str(row)[:MAX_SHOWN] for row in picked.to_pylist()]
        except (ValueError, OverflowError, LookupError):  # such as a date that Python cannot hold
            return [""] * len(lines)

    columns = {name: strings.whole(rows[own]) for name, own in names.items()}
    for column in columns.values():
        column.validate(full=True)  # nothing else checks that strings are UTF-8
    return Batch(columns, line + np.arange(len(rows)), show)
