"""Giving each joined pair its part and its place in it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.errors import DataError
from beam_pipeline.folds import hashing, leakage, parts
from beam_pipeline.folds.assign import Assignment, assign_folds, check_limit
from beam_pipeline.folds.negatives import draw_negatives
from beam_pipeline.folds.pairs import Pairs
from beam_pipeline.folds.parts import Role
from beam_pipeline.folds.split import Split, with_roles
from beam_pipeline.formats import strings
from beam_pipeline.formats.strings import BYTES, Array, whole
from beam_pipeline.runners import progress
from beam_pipeline.transforms.facts import Facts
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.join import Joined
from beam_pipeline.transforms.labels import probes
from beam_pipeline.transforms.parcels import Parcel, together
from beam_pipeline.transforms.place import with_sort_keys
from beam_pipeline.transforms.shuffle import Buckets, by_key, grouped
from beam_pipeline.transforms.streams import Aside, Composite, Stream, fork, gathered, merged, step

_LABEL_BYTES_A_BUCKET = 6 << 20
_DRAWN_AT_ONCE = 250_000


@dataclass(frozen=True)
class Folding:
    split: Split
    separate_ids: bool
    negatives: int = 0
    label_bytes: int = 0

    @property
    def gathers(self) -> bool:
        return bool(self.negatives) or not self.split.streams


class Fold(Composite):
    """From Joined to a Stream of records, with leakage among its notes. `join_drawn` joins sampled negatives."""

    def __init__(self, job: Job, folding: Folding, join_drawn: Callable[[Stream], Stream] | None = None) -> None:
        super().__init__()
        self._job, self._folding, self._join_drawn = job, folding, join_drawn

    def expand(self, joined: Joined) -> Stream:
        job, folding = self._job, self._folding
        pairs = self._gather(joined) if folding.gathers else joined.pairs.then("ByRule", _by_rule, folding)
        records, ends = fork(pairs.rows, "Place", _place, job, folding)
        buckets = Buckets.at_least(folding.label_bytes * (1 + folding.negatives) / _LABEL_BYTES_A_BUCKET, job.workers)
        leaking = step(grouped(ends, "ByItem", job, buckets), "CountItems", _count_items, job, folding.split.folds)
        both = step(grouped(leaking.rows, "ByRow", job, buckets), "CountBoth", _count_both)
        return records.after(pairs, leaking, both)

    def _gather(self, joined: Joined) -> Stream:
        job, folding = self._job, self._folding
        waiting, keys = fork(joined.pairs.rows, "SetAside", _set_aside, job)
        pool = beam.pvalue.AsIter(joined.second_ids)
        decided, drawn = fork(gathered(keys, "Gather"), "Decide", _decide, job, folding, pool)
        pairs = waiting.then("Apply", _Apply(), beam.pvalue.AsIter(decided.rows)).after(joined.pairs, decided)
        return merged("WithDrawn", pairs, self._join_drawn(Stream(drawn))) if self._join_drawn else pairs


def _by_rule(table: pa.Table, folding: Folding) -> Iterator[pa.Table]:
    ids = whole(table["first"]), whole(table["second"])
    yield table.append_column("part", [folding.split.by_ids(*ids, table["role"].to_numpy(), folding.separate_ids)])


def _set_aside(parcel: Parcel, job: Job) -> Iterator[Any]:
    table = parcel.table()
    yield from job.stash.put(table)
    yield from map(Aside, job.stash.put(table.select(["row", "first", "second", "label", "role"])))


def _decide(keys: Iterable[Parcel], job: Job, folding: Folding, pool: Iterable[Parcel]) -> Iterator[Any]:
    progress.report("dividing the pairs")
    tables, rows = [], 0
    for parcel in keys:
        tables.append(parcel.table())
        check_limit(rows := rows + len(tables[-1]))
    table = together(tables).sort_by("row")
    ids = whole(pa.chunked_array([whole(parcel.table()["id"]) for parcel in pool], BYTES))
    pairs = Pairs.of(table, folding.separate_ids, ids)
    try:
        assignment = assign_folds(pairs, folding.split, job.output.layout == "copies")
    except DataError as error:  # raised later, because rejected rows may be the real cause
        yield Facts(values={"split error": str(error)})
        assignment = Assignment(with_roles(parts.TRAIN, pairs.roles))
    else:
        if folding.negatives:
            yield from _draw(pairs, assignment, table["label"].type, job, folding)
    positions = {f"position_{index}": places for index, places in enumerate(assignment.positions)}
    yield from job.stash.put(pa.table({"row": table["row"], "part": assignment.parts, **positions}))


def _draw(pairs: Pairs, assignment: Assignment, label_type: Any, job: Job, folding: Folding) -> Iterator[Any]:
    rows, second, short = draw_negatives(pairs, assignment, folding.split, folding.negatives)
    warnings = (
        {f"{short:,} negatives were not drawn: no valid second item was left for their rows."} if short else set()
    )
    if not len(rows) + short:
        warnings.add("no negatives were drawn, since no row of --labels has a label above 0.")
    yield Facts(warnings=warnings)
    for start in range(0, len(rows), _DRAWN_AT_ONCE):
        these = np.arange(start, min(start + _DRAWN_AT_ONCE, len(rows)))
        drawn = {
            "first": pairs.ids.take(pairs.first[rows[these]]),
            "second": pairs.ids.take(second[these]),
            "label": pa.repeat(pa.scalar(0, label_type), len(these)),
            "part": assignment.parts[rows[these]],
        }
        yield from map(Aside, probes(job, pa.table(drawn), -1 - these, Role.DRAWN))


class _Apply:
    """Adds what was decided to each row. The decisions are put together once for each worker."""

    _decided: pa.Table | None = None

    def __call__(self, table: pa.Table, decisions: Iterable[Parcel]) -> Iterator[pa.Table]:
        if self._decided is None:
            tables = sorted((parcel.table() for parcel in decisions), key=lambda each: each["row"][0].as_py())
            self._decided = together(tables)
        found = self._decided.take(np.searchsorted(self._decided["row"].to_numpy(), table["row"].to_numpy()))
        for name in found.column_names[1:]:
            table = table.append_column(name, found[name])
        yield table


def _place(parcel: Parcel, job: Job, folding: Folding) -> Iterator[Any]:
    table = parcel.table()
    part, label = table["part"].to_numpy(), whole(table["label"])
    label_bytes = label.fill_null(b"") if label.type == BYTES else strings.fixed(label.fill_null(0).to_numpy())
    yield from with_sort_keys(table, folding.split, whole(table["first"]), whole(table["second"]), label_bytes)

    second: Array = table["key"].to_numpy()
    second = hashing.mix(second, 0) if folding.separate_ids else second
    ends = leakage.ends_of(table["key_1"].to_numpy(), second, part, table["row"].to_numpy())
    yield from map(Aside, job.stash.put(by_key(ends)))


def _count_items(group: tuple[int, Iterable[Parcel]], job: Job, folds: int) -> Iterator[Any]:
    progress.report("counting leakage")
    tally, leaking = leakage.count_ends(together(parcel.table() for parcel in group[1]), folds)
    yield Facts(leakage=tally)
    yield from job.stash.put(by_key(leaking))


def _count_both(group: tuple[int, Iterable[Parcel]]) -> Iterator[Facts]:
    yield Facts(leakage=leakage.count_both(together(parcel.table() for parcel in group[1])))
