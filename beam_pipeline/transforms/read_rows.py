"""The rows of --input, --val-input and --test-input, whatever their format.

Besides the reader's own columns, a table has `role`, the row id `row`, and `index`, which numbers the rows of `test`.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.folds.parts import Role
from beam_pipeline.formats.rows import Rows, TextOptions
from beam_pipeline.formats.strings import Array
from beam_pipeline.runners import progress
from beam_pipeline.transforms import read
from beam_pipeline.transforms.facts import Facts
from beam_pipeline.transforms.job import Input, Job
from beam_pipeline.transforms.rejects import reject
from beam_pipeline.transforms.streams import Composite, Stream, merged, step

TEST = "test-input"
ROLES = {"input": Role.MAIN, "val-input": Role.VAL, TEST: Role.TEST}


class Reader(Protocol):
    def survey(self, file: storage.File, flag: str, options: TextOptions, span_bytes: int) -> Any:
        """A source, which has `spans` and `warnings`."""

    def read(self, source: Any, span: Any) -> Iterator[Rows]: ...


@dataclass(frozen=True)
class _Surveyed:
    source: Any
    spans: tuple[Any, ...]


def _warnings(found: Input, source: Any) -> Facts:
    return Facts(warnings=set(source.warnings))


class ReadRows(Composite):
    """`text` has the options of each role that was given. `note` tells the manifest about a surveyed file."""

    def __init__(
        self, job: Job, reader: Reader, text: Mapping[str, TextOptions], note: Callable[[Input, Any], Facts] = _warnings
    ) -> None:
        super().__init__()
        self._job, self._reader, self._text, self._note = job, reader, text, note

    def expand(self, pipeline: Any) -> Stream:
        job, reader, text, note = self._job, self._reader, self._text, self._note

        def survey(found: Input, size: int) -> _Surveyed:
            source = reader.survey(found.file, f"--{found.role}", text[found.role], size)
            return _Surveyed(source, source.spans)

        streams = []
        if unordered := [role for role in text if role != TEST]:
            pieces = read.pieces(read.surveyed(pipeline, "Rows", job, unordered, survey), "Rows")
            streams.append(step(pieces, "Read", _read, job, reader, note))
        if TEST in text:
            streams.append(step(pipeline | beam.Impulse(), "ReadTest", _read_test, job, reader, note, survey))
        return merged("WithTest", *streams) if len(streams) > 1 else streams[0]


def with_origin(table: pa.Table, role: Role, row_ids: Array, index: Array) -> pa.Table:
    table = table.append_column("role", [np.full(len(table), role, np.int8)])
    return table.append_column("row", [row_ids]).append_column("index", [index])


def count_read(rows: int, role: Role) -> Facts:
    progress.report("reading", rows, "rows")
    return Facts(Counter({"read": rows, role.name: rows}))


def _read(piece: read.Piece, job: Job, reader: Reader, note: Callable[..., Facts], earlier: int = 0) -> Iterator[Any]:
    found, source, role = piece.input, piece.source.source, ROLES[piece.input.role]
    yield note(found, source)
    for rows in reader.read(source, piece.span):
        lines, bad = rows.table["line"].to_numpy(), rows.rejected["line"].to_numpy()
        index = earlier + rows.places()
        earlier += len(lines) + len(bad)
        yield from reject(job, found.row_ids(bad), rows.rejected)
        yield count_read(len(lines) + len(bad), role)
        yield with_origin(rows.table.drop_columns("line"), role, found.row_ids(lines), index)


def _read_test(_: bytes, job: Job, reader: Reader, note: Callable[..., Facts], survey: read.Survey) -> Iterator[Any]:
    """On one worker, since `index` counts through all the files."""
    earlier = 0
    for found in job.inputs(TEST):
        source = survey(found, found.file.size + 1)
        for span in source.spans:
            for result in _read(read.Piece(found, source, span), job, reader, note, earlier):
                earlier += result.counts["read"] if isinstance(result, Facts) else 0
                yield result
