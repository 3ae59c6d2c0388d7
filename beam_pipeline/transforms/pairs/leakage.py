"""Counting leakage in two shuffles: the ends of the pairs by item, and then the leaking ends by row."""

from collections.abc import Iterator

import apache_beam as beam
import pyarrow as pa

from beam_pipeline.engine.batching import together
from beam_pipeline.engine.grouping import Group, GroupTables
from beam_pipeline.engine.steps import FlatMapTables, Tables
from beam_pipeline.folds import hashing, leakage
from beam_pipeline.runners import progress
from beam_pipeline.transforms.counts import FlatMapAndCount
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.manifest import LeakageCounts
from beam_pipeline.transforms.pairs.folds import Folding
from beam_pipeline.transforms.pairs.read_labels import ROLES

_LABEL_BYTES_A_BUCKET = 6 << 20


class CountLeakage(beam.PTransform):
    """Counts the leakage of schemas.FOLDED, and gives nothing else. A label row stands for up to `growth` pairs."""

    def __init__(self, job: Job, folding: Folding, growth: int = 1) -> None:
        super().__init__()
        self._job, self._folding, self._growth = job, folding, growth

    def expand(self, pairs: Tables) -> Tables:
        job, folding = self._job, self._folding
        buckets = job.buckets(_LABEL_BYTES_A_BUCKET / self._growth, *ROLES)
        ends = pairs | "Ends" >> FlatMapTables(_ends, folding) | "ByItem" >> GroupTables(job.shuffling, buckets)
        leaking = ends | "CountItems" >> FlatMapAndCount(_count_items, folding.split.folds)
        return leaking | "ByRow" >> GroupTables(job.shuffling, buckets) | "CountBoth" >> FlatMapAndCount(_count_both)


def _ends(pairs: pa.Table, folding: Folding) -> Iterator[pa.Table]:
    first, second, part, row = (pairs[name].to_numpy() for name in ("key_1", "key_2", "part", "row"))
    yield leakage.ends_of(first, hashing.mix(second, 0) if folding.separate_ids else second, part, row)


def _count_items(group: Group, folds: int) -> Iterator[pa.Table | LeakageCounts]:
    progress.report("counting leakage")
    tally, leaking = leakage.count_ends(together(group[1]), folds)
    yield from (LeakageCounts(tally), leaking)


def _count_both(group: Group) -> Iterator[LeakageCounts]:
    yield LeakageCounts(leakage.count_both(together(group[1])))
