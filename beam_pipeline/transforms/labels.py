"""Label rows, made ready for the join."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.folds import hashing
from beam_pipeline.folds.parts import Role
from beam_pipeline.formats import strings
from beam_pipeline.formats.labels import LabelSource, LabelSpec, read_labels, suggests_two_tables, survey_labels
from beam_pipeline.formats.strings import Array
from beam_pipeline.runners import progress
from beam_pipeline.transforms import read
from beam_pipeline.transforms.facts import SAMPLES, Facts
from beam_pipeline.transforms.job import Input, Job
from beam_pipeline.transforms.parcels import batched
from beam_pipeline.transforms.rejects import reject
from beam_pipeline.transforms.shuffle import by_key
from beam_pipeline.transforms.streams import Composite, Stream, merged, step

ROLES = {"labels": Role.MAIN, "extra-labels": Role.EXTRA, "val-labels": Role.VAL, "test-labels": Role.TEST}
_TEST = "test-labels"


class ReadLabels(Composite):
    """A Stream of probes from the label files of every role in `specs`."""

    def __init__(self, job: Job, specs: Mapping[str, LabelSpec], one_table: bool) -> None:
        super().__init__()
        self._job, self._specs, self._one_table = job, specs, one_table

    def expand(self, pipeline: Any) -> Stream:
        job, specs = self._job, self._specs

        def survey(found: Input, size: int) -> LabelSource:
            return survey_labels(found.file, specs[found.role], size)

        sources = read.surveyed(pipeline, "Labels", job, [role for role in specs if role != _TEST], survey)
        labels = step(read.pieces(sources, "Labels"), "Read", _read, job, self._one_table)
        if _TEST not in specs:
            return labels
        return merged("WithTest", labels, step(pipeline | beam.Impulse(), "ReadTest", _read_test, job, survey))


def probes(job: Job, pairs: pa.Table, row_ids: Array, role: Role, index: Array | None = None) -> Iterator[Any]:
    """Sorted Parcels of pairs that are looking for their first item. `index` numbers the rows of `test`."""
    columns = {name: pairs[name] for name in pairs.column_names if name != "line"}
    table = pa.table(
        {
            **columns,
            "key": hashing.hash64(strings.whole(pairs["first"]), 0),
            "row": row_ids,
            "role": np.full(len(pairs), role, np.int8),
            "index": pa.nulls(len(pairs), pa.int64()) if index is None else index,
        }
    )
    return job.stash.put(by_key(table))


def label_facts(pairs: pa.Table, rejected: int, role: Role) -> Facts:
    samples = {f"label ids {side}": pairs[name][:SAMPLES].to_pylist() for side, name in ((1, "first"), (2, "second"))}
    return Facts(Counter({"read": len(pairs) + rejected, role.name: len(pairs) + rejected}), samples=samples)


def _good_rows(piece: read.Piece, job: Job, notes: list[Any]) -> Iterator[pa.Table]:
    """Those of `test` get a column `place`, which counts rejected rows too. Everything else goes to `notes`."""
    seen, role = 0, ROLES[piece.input.role]
    for rows in read_labels(piece.source, piece.span):
        bad, table = rows.rejected["line"].to_numpy(), rows.table
        notes.extend(reject(job, piece.input.row_ids(bad), rows.rejected))
        notes.append(label_facts(table, len(bad), role))
        progress.report("reading labels", len(table) + len(bad), "rows")
        if role == Role.TEST:
            places = seen + rows.places()
            table, seen = table.append_column("place", pa.array(places)), seen + len(table) + len(bad)
        yield table
    notes.append(Facts(warnings=set(piece.source.warnings)))


def _read(piece: read.Piece, job: Job, one_table: bool) -> Iterator[Any]:
    notes: list[Any] = []
    for table in batched(_good_rows(piece, job, notes)):
        yield from probes(job, table, piece.input.row_ids(table["line"].to_numpy()), ROLES[piece.input.role])
    yield from notes
    if one_table and suggests_two_tables(names := piece.source.names):
        yield Facts(
            warnings={
                f"the label columns {names[0]!r} and {names[1]!r} sound like ids of two tables, and there is one. An "
                "id may have found the wrong item. If they are, give the second table with --items-2."
            }
        )


def _read_test(_: bytes, job: Job, survey: read.Survey) -> Iterator[Any]:
    """On one worker, since `row` counts through all the files."""
    earlier = 0
    for found in job.inputs(_TEST):
        source = survey(found, found.file.size + 1)
        for span in source.spans:
            notes: list[Any] = []
            for table in _good_rows(read.Piece(found, source, span), job, notes):
                pairs = table.drop_columns("place")
                if not source.labelled and len(pairs):
                    notes.append(Facts(values={"unlabelled test": True}))
                    pairs = pairs.drop_columns("label").add_column(
                        2, "label", pa.nulls(len(pairs), pairs["label"].type)
                    )
                row_ids = found.row_ids(table["line"].to_numpy())
                yield from probes(job, pairs, row_ids, Role.TEST, table["place"].to_numpy() + earlier)
            earlier += sum(note.counts["read"] for note in notes if isinstance(note, Facts))
            yield from notes
