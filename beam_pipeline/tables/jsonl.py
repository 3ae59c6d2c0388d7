"""Surveying and reading JSON Lines."""

import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from beam_pipeline.errors import DataError
from beam_pipeline.tables import json_values, json_vectors
from beam_pipeline.tables.batch import TEXT, Batch, Fault, excerpt
from beam_pipeline.tables.column_types import JsonTypes
from beam_pipeline.tables.json_values import GIVEN, Record, Unusable
from beam_pipeline.tables.long_strings import LongStrings
from beam_pipeline.tables.names import check_width
from beam_pipeline.tables.scan import Scan
from beam_pipeline.tables.table import Table, Wanted
from beam_pipeline.tables.text import Chunk, Span, Text, chunks

MAX_CELLS = 1 << 19  # rows times columns in a batch: sparse rows must not become a huge dense table
_MOST_COMMENTS = 2000  # whose lines are kept for the summary
_LARGE_BLOCK = 7 << 20
_LONG_LINE = 2000  # bytes
_LOOK_EVERY = 16  # chunks, for long strings, until some have been found
_Rows: TypeAlias = dict[int, Record]


@dataclass(frozen=True, kw_only=True)
class JsonLines(Table):
    """`block` is how many bytes to read at once, if not the usual number. Some row has a list in each of `listed`.

    Without `has_long_strings`, it does not pay to look for any.
    """

    text: Text
    block: int
    listed: frozenset[str]
    has_long_strings: bool

    def _read(self, span: Span, wanted: Wanted) -> Iterator[Batch]:
        """A batch lacks those columns of `wanted.kinds` that none of its rows has."""
        kinds = {name: kind for name, kind in (wanted.kinds or {}).items() if name in wanted.columns}
        texts = {name: self.names[at] if self.names else name for name, at in wanted.columns.items()}
        texts = {name: own for name, own in texts.items() if name not in kinds}
        as_they_are = not any(kind.startswith(GIVEN) and kind.endswith("s") for kind in kinds.values())
        floats = [name for name, kind in kinds.items() if kind == "float" and name not in texts.values()]
        for chunk in chunks(self.text, span, self.block):
            long, names = LongStrings(chunk, as_they_are and self.has_long_strings), dict.fromkeys(texts)
            rows: _Rows = {}
            faults: list[Fault] = []
            for number, record in _records(self.text, long, floats=floats):
                try:
                    if isinstance(record, Unusable):
                        raise record
                    row = {name: _cell(name, own, record, wanted) for name, own in texts.items()}
                    if wanted.kinds is not None:
                        row |= checked_features(self.text.file.path, record, next(iter(texts), None), kinds)
                    rows[number] = row
                    names.update(row)
                except Unusable as error:
                    faults.append((number, wanted.reason, _shown(chunk, number), str(error)))
                if len(rows) * len(names) + 8 * len(faults) > MAX_CELLS:
                    yield _batch(long, rows, faults, names, wanted)
                    rows, faults, names = {}, [], dict.fromkeys(texts)
            yield _batch(long, rows, faults, names, wanted)


def _cell(name: str, own: str, record: Record, wanted: Wanted) -> str | list[str]:
    if name in wanted.lists:
        return json_values.as_texts(own, record.get(own), wanted.lists[name], name in wanted.exact)
    return json_values.as_text(own, record.get(own), name in wanted.exact)


def checked_features(path: str, record: Record, id_name: str | None, kinds: Mapping[str, str]) -> Record:
    """The item's values that become features. They must still have the `kinds` that the survey found."""
    found = json_values.item_kinds(id_name, record, kinds)
    for name, kind in found.items() - kinds.items():
        if json_values.common_type(kinds[name], kind) != kinds[name]:
            raise DataError(f"{path} changed during the run. Run again when it is complete.")
    return {name: record[name] for name in found}


def _records(
    text: Text, long: LongStrings, known: JsonTypes | None = None, floats: Iterable[str] = ()
) -> Iterator[tuple[int, Record | Unusable]]:
    """Leaves out those lines with long lists that can add nothing to what is `known`."""
    stray = text.stray
    for number, line in enumerate(io.BytesIO(long.rest), long.chunk.first_line):  # `split` is slow on long lines
        if not line.isspace() and not line.startswith(b"#"):
            if known and (sketch := json_vectors.sketch(line)) and not known.learns_from(sketch):
                continue
            try:
                yield number, json_values.parse(line[:-1], stray, floats)
            except Unusable as error:
                yield number, error.with_traceback(None)


def _shown(chunk: Chunk, line: int) -> str:
    index = line - chunk.first_line
    return excerpt(chunk.data[chunk.ends[index - 1] + 1 if index else 0 : chunk.ends[index]])


def _batch(long: LongStrings, rows: _Rows, faults: list[Fault], names: Record, wanted: Wanted) -> Batch:
    columns, kinds = {}, wanted.kinds or {}
    for name in names:
        cells = [row.get(name) for row in rows.values()]
        listed = name in wanted.lists
        column = pa.array(cells, pa.large_list(TEXT)) if listed else json_values.column(cells, kinds.get(name))
        columns[name] = long.put_back(column)
    lines = np.array(list(rows), np.int64)
    return Batch(columns, lines, lambda some: [_shown(long.chunk, line) for line in some.tolist()], tuple(faults))


def survey_json(scan: Scan, watch: JsonTypes | None = None) -> JsonLines:
    """Finds a file's column names and spans. `watch` sees the records, with stand-ins for its long strings."""
    names: Record = {}
    listed: set[str] = set()
    passed: list[int] = []
    size = parsed = 0
    for index, chunk in enumerate(scan.chunks):
        long = LongStrings(chunk, parsed < size or index % _LOOK_EVERY == 0)
        size, parsed = size + len(chunk.data), parsed + len(long.rest)
        comments = np.flatnonzero(np.frombuffer(chunk.data, np.uint8)[np.r_[0, chunk.ends[:-1] + 1]] == ord("#"))
        passed += (comments[: _MOST_COMMENTS - len(passed)] + chunk.first_line).tolist()
        has_long_lines = len(long.rest) > json_vectors.LONG * len(chunk.ends)
        for number, record in _records(scan.text, long, watch if has_long_lines else None):
            if isinstance(record, dict):
                if not record.keys() <= names.keys():
                    names.update(dict.fromkeys(record))
                    check_width(scan.text.file.path, len(names))
                if watch:
                    watch.add(number, record)
                elif list in map(type, record.values()):
                    listed.update(name for name, value in record.items() if type(value) is list)
    # With long strings or vectors, a usual block holds so few rows that the cost of each batch would dominate.
    has_vectors = watch and "float" in watch.types.values() and size > _LONG_LINE * scan.lines
    block = _LARGE_BLOCK if parsed * 4 < size or has_vectors else 0
    return JsonLines(
        text=scan.text,
        spans=scan.finish(),
        names=tuple(names),
        warnings=tuple(scan.warnings),
        passed=tuple(passed),
        block=block,
        listed=frozenset(listed),
        has_long_strings=parsed < size,
    )
