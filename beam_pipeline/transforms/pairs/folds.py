"""Giving each joined pair its part: by a rule that needs only the row, or by a decision over all the pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.engine.batching import in_slices, together, with_columns
from beam_pipeline.engine.steps import FlatMapTables, FlatMapTo, Gather, Large, Tables
from beam_pipeline.errors import DataError
from beam_pipeline.folds import parts
from beam_pipeline.folds.assign import Assignment, assign_folds, check_limit
from beam_pipeline.folds.pairs import Pairs
from beam_pipeline.folds.split import Split, with_roles
from beam_pipeline.formats.strings import BYTES, Array, whole
from beam_pipeline.runners import progress
from beam_pipeline.transforms import schemas
from beam_pipeline.transforms.counts import Failure, FlatMapAndCount
from beam_pipeline.transforms.job import Job


@dataclass(frozen=True)
class Folding:
    split: Split
    separate_ids: bool


@dataclass(frozen=True)
class Decision(Large):
    """All the pairs in input order, with their row ids and parts. After an `error`, every pair trains."""

    pairs: Pairs
    rows: Array
    assignment: Assignment
    label_type: pa.DataType
    error: str | None = None


class AssignFolds(beam.PTransform):
    """From schemas.PAIRS to schemas.FOLDED."""

    def __init__(self, job: Job, folding: Folding) -> None:
        super().__init__()
        self.job, self.folding = job, folding

    def expand(self, pairs: Tables) -> Tables:
        if self.folding.split.streams:
            return pairs | "ByRule" >> FlatMapTables(_by_rule, self.folding, schema=schemas.FOLDED)
        return pairs | ApplyDecision(pairs | DecideFolds(self.job, self.folding))


class DecideFolds(beam.PTransform):
    """Brings the pairs' ids to one worker, and gives the Decision. The items of `pool` get a fold too."""

    def __init__(self, job: Job, folding: Folding, pool: Tables | None = None) -> None:
        super().__init__()
        self._job, self._folding, self._pool = job, folding, pool

    def expand(self, pairs: Tables) -> beam.PCollection[Any]:
        pool = () if self._pool is None else beam.pvalue.AsIter(self._pool)
        ids = pairs | "Ids" >> FlatMapTables(lambda table: [table.select(["row", "id_1", "id_2", "label", "role"])])
        return ids | Gather() | "Decide" >> FlatMapTo(Large, _decide, self._job, self._folding, pool)


class ApplyDecision(beam.PTransform):
    """From schemas.PAIRS to schemas.FOLDED, as DecideFolds has decided."""

    def __init__(self, decision: beam.PCollection) -> None:
        super().__init__()
        self._decision = decision

    def expand(self, pairs: Tables) -> Tables:
        decided = beam.pvalue.AsIter(self._decision | "Parts" >> FlatMapAndCount(_parts))
        return pairs | "Apply" >> FlatMapTables(_Apply(), decided, schema=schemas.FOLDED)


def _by_rule(table: pa.Table, folding: Folding) -> Iterator[pa.Table]:
    ids = whole(table["id_1"]), whole(table["id_2"])
    yield with_columns(table, part=folding.split.by_ids(*ids, table["role"].to_numpy(), folding.separate_ids))


def _decide(ids: Iterable[pa.Table], job: Job, folding: Folding, pool: Iterable[pa.Table]) -> Iterator[Decision]:
    progress.report("dividing the pairs")
    tables, rows = [], 0
    for table in ids:
        tables.append(table)
        check_limit(rows := rows + len(table))
    table = together(tables).sort_by("row")
    pairs = Pairs.of(table, folding.separate_ids, whole(pa.chunked_array([whole(each["id"]) for each in pool], BYTES)))
    try:
        assignment, error = assign_folds(pairs, folding.split, job.output.layout == "copies"), None
    except DataError as refusal:
        assignment, error = Assignment(with_roles(parts.TRAIN, pairs.roles)), str(refusal)
    yield Decision(pairs, table["row"].to_numpy(), assignment, table["label"].type, error)


def _parts(decision: Decision) -> Iterator[pa.Table | Failure]:
    yield Failure(decision.error)
    positions = {f"position_{index}": places for index, places in enumerate(decision.assignment.positions)}
    yield from in_slices(pa.table({"row": decision.rows, "part": decision.assignment.parts, **positions}))


class _Apply:
    """Adds what was decided to each row. The decisions are put together once for each worker."""

    _decided: pa.Table | None = None

    def __call__(self, table: pa.Table, decided: Iterable[pa.Table]) -> Iterator[pa.Table]:
        if self._decided is None:
            self._decided = together(sorted(decided, key=lambda each: each["row"][0].as_py()))
        found = self._decided.take(np.searchsorted(self._decided["row"].to_numpy(), table["row"].to_numpy()))
        yield with_columns(table, **{name: found[name] for name in found.column_names})
