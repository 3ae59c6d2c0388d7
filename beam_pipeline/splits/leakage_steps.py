"""Counting leakage: that of items in two shuffles, and that of copies among the few items that have any."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_pipeline.engine.batching import sorted_by, together
from beam_pipeline.engine.census import Census, take_census
from beam_pipeline.engine.grouping import Group, GroupTables
from beam_pipeline.engine.steps import Branches, FlatMapTables, FlatMapTo, Tables, flattened, on_each, summed
from beam_pipeline.job import schemas
from beam_pipeline.job.ledger import FlatMapAndCount
from beam_pipeline.pairs.copies import Copies
from beam_pipeline.pairs.copy_steps import WithCopies
from beam_pipeline.pairs.origin import Origin
from beam_pipeline.pairs.settings import ROLES
from beam_pipeline.runners import progress
from beam_pipeline.splits import content, leakage
from beam_pipeline.splits.counts import LeakageCounts
from beam_pipeline.splits.hot_items import HotUses, SaltedEnds, are_hot, thinned
from beam_pipeline.splits.near_steps import CountSimilar
from beam_pipeline.splits.split import GROUP, MAX_FOLDS, Split

_LABEL_BYTES_A_BUCKET = 6 << 20
SALTED_FROM = 256 << 20  # bytes of labels. With fewer, one worker can hold the ends of an item that is in every row.
_MANY_ENDS = 1 << 20  # about twice those of a usual bucket


class CountLeakage(beam.PTransform):
    """Counts the leakage of schemas.FOLDED, and enters it in the ledger of their origin."""

    def __init__(self, split: Split, origin: Origin) -> None:
        super().__init__()
        self._split, self._origin = split, origin
        # Under `column` the number of folds is not known yet, and any number that is high enough gives the same counts.
        self._folds = split.folds or MAX_FOLDS

    @beam.typehints.no_annotations
    def expand(self, pairs: Branches) -> tuple[Tables, ...]:
        origin = self._origin
        counted = self._count_items(pairs), self._count_copies(pairs)
        if origin.near is None:
            return counted
        keys = flattened(on_each(pairs, "NearKeys", lambda: FlatMapTables(_keys)), "AllKeys")
        return *counted, keys | CountSimilar(origin.ledger, origin.near, origin.joining.separate_ids, self._folds)

    def _count_items(self, pairs: Branches) -> Tables:
        job, ledger, separate_ids = self._origin.job, self._origin.ledger, self._origin.joining.separate_ids
        with_groups, expect_leaks = GROUP in self._split.item_fields, "share_an_item" not in self._split.keeps_out
        buckets = job.buckets(_LABEL_BYTES_A_BUCKET / self._origin.pairs_a_row, *ROLES)
        ends = flattened(on_each(pairs, "Ends", lambda: FlatMapTables(_ends, separate_ids, with_groups)), "AllEnds")
        if job.shuffling.large or job.input_bytes(*ROLES) * self._origin.pairs_a_row > SALTED_FROM:
            # Sorted now, so that the ends are not saved a second time once they have waited for the census.
            ends = ends | "Sort" >> FlatMapTables(lambda table: [sorted_by(table, "key")])
            census = take_census(ends)
            hot = summed(ends | "HotUses" >> FlatMapTo(Any, _hot_uses, census), "AddUses", HotUses)
            ends = ends | "Thin" >> FlatMapTables(lambda table, found: [thinned(table, found)], census)
            by_item = ends | "ByItem" >> GroupTables(job.shuffling, SaltedEnds.of, census, job.shuffling.workers)
        else:
            hot, by_item = HotUses(), ends | "ByItem" >> GroupTables(job.shuffling, buckets)
        held_out = by_item | "CountEnds" >> FlatMapAndCount(
            ledger, _count_ends, self._folds, expect_leaks, separate_ids, hot
        )
        by_row = held_out | "ByRow" >> GroupTables(job.shuffling, buckets)
        return by_row | "CountRows" >> FlatMapAndCount(ledger, _count_rows, expect_leaks)

    def _count_copies(self, pairs: Branches) -> Tables:
        ledger, separate_ids = self._origin.ledger, self._origin.joining.separate_ids
        copies, keys = beam.pvalue.AsIter(self._origin.copies), on_each(pairs, "Keys", lambda: FlatMapTables(_keys))
        copied = on_each(keys, "WithCopies", lambda: FlatMapTables(WithCopies(_with_copies), copies, separate_ids))
        rows = flattened(copied, "AllCopied")
        uses = rows | "Uses" >> FlatMapTables(lambda table: [content.uses_of(*content.sides_of(table, separate_ids))])
        count = FlatMapAndCount(ledger, _CountCopies(), separate_ids, self._folds, beam.pvalue.AsIter(uses))
        return rows | "CountCopies" >> count


def _ends(pairs: pa.Table, separate_ids: bool, with_groups: bool) -> Iterator[pa.Table]:
    yield leakage.ends_of_pairs(pairs, separate_ids, with_groups)


def _collapsed_if_many(tables: Iterable[pa.Table]) -> pa.Table:
    """A bucket's ends. All those of a pair that is repeated millions of times meet here, so equal ones are merged."""
    held, rows, limit = [], 0, _MANY_ENDS
    for table in tables:
        held.append(table)
        if (rows := rows + len(table)) > limit:
            held = [leakage.collapsed(together(held))]
            rows, limit = len(held[0]), max(limit, 2 * len(held[0]))
    return together(held)


def _hot_uses(ends: pa.Table, census: Census) -> Iterator[HotUses]:
    if (hot := are_hot(ends, census)).any():
        yield HotUses(ends.filter(hot))


def _count_ends(
    group: Group, folds: int, expect_leaks: bool, separate_ids: bool, hot: HotUses
) -> Iterator[pa.Table | LeakageCounts]:
    progress.report("counting leakage")
    ends = _collapsed_if_many(group[1])
    uses = hot.for_group(ends)
    tally, held_out = leakage.count_ends(
        together([ends, leakage.uncounted(uses)]) if uses else ends, folds, expect_leaks
    )
    yield from (LeakageCounts(tally, not separate_ids and leakage.has_item_on_both_sides(uses or ends)), held_out)


def _count_rows(group: Group, expect_leaks: bool) -> Iterator[LeakageCounts]:
    yield LeakageCounts(leakage.count_rows(together(group[1]), expect_leaks))


def _keys(pairs: pa.Table) -> Iterator[pa.Table]:
    """Only these columns go on, since a runner may hold a step's input while it waits for a side input."""
    yield pairs.select(["part", *(f"key_{side}" for side in schemas.sides_of(pairs))])


def _with_copies(rows: pa.Table, copies: Copies, separate_ids: bool) -> Iterator[pa.Table]:
    if len(copies):
        yield content.with_copies(rows, copies, separate_ids)


class _CountCopies:
    """A worker puts the uses together once."""

    _uses: pa.Table | None = None

    def __call__(
        self, rows: pa.Table, separate_ids: bool, folds: int, uses: Iterable[pa.Table]
    ) -> Iterator[LeakageCounts]:
        if self._uses is None:
            self._uses = content.merged(list(uses))
        yield LeakageCounts(content.count_copies(*content.sides_of(rows, separate_ids), self._uses, folds))
