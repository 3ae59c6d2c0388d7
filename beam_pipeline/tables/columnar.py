"""Parquet, Arrow and .npz files, which declare their types. A row's `line` is its number in the file, from 1."""

import abc
import contextlib
import io
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.records import strings
from beam_pipeline.tables import arrow_sizes, arrow_types, npz, parquet, parquet_pages, unpacking
from beam_pipeline.tables.arrow_types import flattened
from beam_pipeline.tables.batch import BATCH_BYTES, Batch
from beam_pipeline.tables.names import check_distinct, check_width
from beam_pipeline.tables.rows import MAX_SHOWN
from beam_pipeline.tables.table import Table, Wanted
from beam_pipeline.tables.text import Span

# Encoding a batch has a cost of its own, which a few thousand rows make small.
_LARGE_BATCH, _ENOUGH_ROWS = 6 << 20, 8192
SHARED_FROM = 32 << 20  # bytes of a row group
_FIRST_SHARE = 0.61  # of its rows, since the worker that has the others must decode these too


@dataclass(frozen=True)
class LargeRowGroup(Span):
    """A row group of `rows` rows, of which those at the `lines` are read, or else all."""

    rows: int = 0
    lines: range | None = None

    def in_two(self) -> tuple["LargeRowGroup", ...]:
        """For two workers. Arrow cannot start within a group, but decoding is the lesser part of reading."""
        cut, stop = self.first_line + int(self.rows * _FIRST_SHARE), self.first_line + self.rows
        return replace(self, lines=range(self.first_line, cut)), replace(self, lines=range(cut, stop))


@dataclass(frozen=True, kw_only=True)
class _Columnar(Table):
    """`names` and `types` are those of the columns once structs are flattened."""

    fix: ClassVar[str]  # how to write a file that unpacks to more than the limit allows
    file: storage.File

    @abc.abstractmethod
    def _pieces(self, span: Span, names: Collection[str]) -> Iterator[pa.Table]:
        """Flattened rows that have at least these columns. Their dictionaries may still be packed."""

    def _read(self, span: Span, wanted: Wanted) -> Iterator[Batch]:
        if not self.names:
            return
        names, line = {name: self.names[index] for name, index in wanted.columns.items()}, span.first_line
        own, total = list(dict.fromkeys(names.values() or self.names[:1])), 0
        lines = span.lines if isinstance(span, LargeRowGroup) and span.lines is not None else range(line, 1 << 62)
        with _errors(self.file, type(self).__name__):
            for rows in _gathered(self._pieces(span, own)):
                sizes = unpacking.row_bytes(self.file.path, rows := _joined(rows.select(own)))
                unpacking.check_total(self.file, total := total + int(sizes.sum()), self.fix)
                first = max(lines.start - line, 0)
                for start, stop in strings.slabs(sizes[first : lines.stop - line] + 8, 2 * BATCH_BYTES):
                    yield _batch(rows[first + start : first + stop], names, line + first + start)
                if (line := line + len(rows)) >= lines.stop:
                    return


@dataclass(frozen=True, kw_only=True)
class Parquet(_Columnar):
    """A span is a run of row groups. `sizes` has the least that each of the file's leaf columns unpacks to."""

    fix = parquet_pages.FIX
    sizes: Mapping[str, int]

    def _pieces(self, span: Span, names: Collection[str]) -> Iterator[pa.Table]:
        names = set(names)
        size = sum(size for leaf, size in self.sizes.items() if parquet.holds(leaf, names))
        return parquet.read_groups(self.file, range(span.start, span.stop or 0), names, size)


@dataclass(frozen=True, kw_only=True)
class Arrow(_Columnar):
    """Arrow's file format, which Feather is too, or its stream format."""

    fix = arrow_sizes.FIX

    def _pieces(self, span: Span, names: Collection[str]) -> Iterator[pa.Table]:
        with _arrow(self.file) as (_, batches):
            for batch in batches:
                batch.validate(full=True)  # the reader takes offsets on trust
                yield flattened(pa.table(batch))


@dataclass(frozen=True, kw_only=True)
class Npz(_Columnar):
    """Each array is a column. A row with more than one axis is a flat list."""

    fix = npz.FIX
    members: tuple[npz.Member, ...]

    def _pieces(self, span: Span, names: Collection[str]) -> Iterator[pa.Table]:
        members = [each for each in self.members if each.name in names]
        for each in members:
            unpacking.check_cell(self.file.path, each.name, math.prod(each.shape))
        for arrays in npz.read_rows(self.file, members):
            yield pa.table({each.name: _column(each, rows) for each, rows in zip(members, arrays, strict=True)})


@contextlib.contextmanager
def _errors(file: storage.File, form: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"{file.path} cannot be read as {form}; it may be damaged or cut short: {error}") from None


class _Bounded(io.BufferedReader):
    """Python allocates all that a read asks for, and in a damaged file Arrow may ask for anything."""

    def __init__(self, file: storage.File, buffer: int) -> None:
        super().__init__(storage.open_file(file), buffer)
        self.size = file.size

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size and min(size, self.size))


@contextlib.contextmanager
def _arrow(file: storage.File) -> Iterator[tuple[pa.Schema, Iterable[pa.RecordBatch]]]:
    with _Bounded(file, 1 << 20) as stream:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        if stream.peek(6).startswith(b"ARROW1"):
            reader = pa.ipc.open_file(stream, options=options)
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            stream = pa.ipc.open_stream(stream, options=options)
            yield stream.schema, stream


def _described(file: storage.File, schema: pa.Schema) -> dict[str, Any]:
    table = flattened(pa.Table.from_batches([], schema))
    fields = [field for field in table.schema if not field.name.startswith("__index_level_")]
    names = tuple(field.name for field in fields)
    check_width(file.path, len(names))
    check_distinct(file.path, names)
    return {"file": file, "names": names, "types": tuple(field.type for field in fields)}


def survey_parquet(file: storage.File, span_bytes: int) -> Parquet:
    with _errors(file, "Parquet"), parquet.opened(file) as stream:
        groups = [stream.metadata.row_group(index) for index in range(stream.metadata.num_row_groups)]
        sizes = np.array([group.total_byte_size for group in groups], np.int64)
        rows = strings.bounds_of(np.array([group.num_rows for group in groups], np.int64))
        spans = tuple(Span(start, stop, int(rows[start]) + 1) for start, stop in strings.slabs(sizes, span_bytes))
        if len(groups) == 1 and sizes[0] >= SHARED_FROM:  # as pandas and pyarrow write up to a million rows
            spans = (LargeRowGroup(0, 1, rows=int(rows[1])),)
        described = _described(file, stream.schema_arrow)
        return Parquet(spans=spans or (Span(0, 0),), sizes=parquet.leaf_sizes(stream.metadata), **described)


def survey_arrow(file: storage.File) -> Arrow:
    with _errors(file, "Arrow"), _Bounded(file, 1 << 14) as stream:
        arrow_sizes.check_batches(file, stream)
    with _errors(file, "Arrow"), _arrow(file) as (schema, _):
        return Arrow(spans=(Span(),), **_described(file, schema))


def survey_npz(file: storage.File) -> Npz:
    members = npz.list_members(file, table=True)
    types = [_column(each, np.zeros((0, *each.shape), each.dtype)).type for each in members]
    schema = pa.schema(zip((each.name for each in members), types, strict=True))
    return Npz(spans=(Span(),), members=members, **_described(file, schema))


def _column(member: npz.Member, rows: strings.Array) -> pa.Array:
    values = arrow_types.of_numpy(rows.reshape(-1))
    width = member.row_bytes // member.dtype.itemsize
    return values if width == 1 else pa.LargeListArray.from_arrays(np.arange(len(rows) + 1) * width, values)


def _gathered(pieces: Iterator[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    size = 0
    for piece in filter(len, pieces):
        if held and piece.schema != held[0].schema:
            yield pa.concat_tables(held)
            held, size = [], 0
        held.append(piece)
        size += piece.get_total_buffer_size() + 8 * len(piece)
        if size >= BATCH_BYTES // 2 and (size >= _LARGE_BATCH or sum(map(len, held)) >= _ENOUGH_ROWS):
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)


def _joined(rows: pa.Table) -> pa.Table:
    """The rows with each column of plain values in one piece, since every piece costs several calls."""
    columns = [strings.whole(each) if _is_plain(each.type) else each for each in rows.columns]
    return pa.Table.from_arrays(columns, rows.column_names)


def _is_plain(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return pa.types.is_primitive(kind.value_type)
    return pa.types.is_primitive(kind) or kind in (pa.string(), pa.large_string())


def _decoded(column: pa.ChunkedArray) -> pa.Array:
    """Each chunk is decoded by itself, since joining them first would compare their whole dictionaries."""
    if column.type == pa.uuid():  # an id of this type has a text of its own
        return strings.whole(column)
    return strings.whole(pa.chunked_array([arrow_types.plain(chunk) for chunk in column.chunks]))


def _batch(rows: pa.Table, names: Mapping[str, str], line: int) -> Batch:
    def show(lines: strings.Array) -> list[str]:
        try:
            return [str(row)[:MAX_SHOWN] for row in rows.take(lines - line).to_pylist()]
        except (ValueError, OverflowError, LookupError, NotImplementedError):  # such as a date that Python cannot hold
            return [""] * len(lines)

    columns = {name: _decoded(rows[own]) for name, own in names.items()}
    for column in columns.values():
        column.validate(full=True)  # nothing else checks that strings are UTF-8
    return Batch(columns, line + np.arange(len(rows)), show)
