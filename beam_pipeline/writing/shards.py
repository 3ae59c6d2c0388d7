"""From parts to files.

A shard is a range of one part's sort keys, and the number of shards follows from the part's exact size. A shard is
sorted in pieces, which are narrower ranges, so that no element and no worker has to hold all of it.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_pipeline.dataset import parts
from beam_pipeline.engine.batching import reordered
from beam_pipeline.engine.grouping import Grouping
from beam_pipeline.job import schemas
from beam_pipeline.job.counts import Counts
from beam_pipeline.job.job import Job
from beam_pipeline.records import framing, references, strings
from beam_pipeline.records.strings import Array

PIECE = 16 << 20  # bytes that are brought to one worker for a piece
MANY_RECORDS = 10_000


class Extent(NamedTuple):
    """The records of one part: their exact size when framed, their size as they travel, and the range of `order`."""

    bytes: int
    carried: int
    lowest: int
    highest: int

    def merge(self, other: "Extent") -> "Extent":
        ends = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return Extent(self.bytes + other.bytes, self.carried + other.carried, *ends)


@dataclass
class PartCounts(Counts):
    """The records of each part."""

    rows: Counter[int] = field(default_factory=Counter)
    label_sums: dict[int, float] = field(default_factory=dict)
    extents: dict[int, Extent] = field(default_factory=dict)  # by part as stored, which differs under `copies`


def with_later_sides(table: pa.Table, *names: str) -> list[str]:
    """These columns, and the further one that the writer needs if the table's records have more than two sides."""
    return [*names, *{schemas.LATER_SIDES}.intersection(table.column_names)]


def framed_sizes(table: pa.Table) -> Array:
    return references.full_sizes(*(strings.whole(table[name]) for name in ("record", "references"))) + framing.OVERHEAD


def sorted_records(table: pa.Table) -> pa.Table:
    part, order = table["part"].to_numpy(), table["order"].to_numpy()
    if ((part[1:] > part[:-1]) | ((part[1:] == part[:-1]) & (order[1:] >= order[:-1]))).all():
        return table
    ranks = strings.sorting(order)
    return reordered(table, ranks[strings.sorting(part[ranks].astype(np.uint64) << 32)])


@dataclass(frozen=True)
class Shards(Grouping):
    """Groups records into pieces. Both pieces and shards are numbered through all the parts."""

    bytes: int
    paths: list[str]  # by shard
    part_of: list[int]  # by shard
    shard_of: list[int]  # by piece
    starts: dict[int, tuple[int, Array]]  # by part: its first piece, and the lowest sort key of each later one

    @classmethod
    def plan(cls, counts: PartCounts, job: Job, fold_names: list[str]) -> "Shards":
        output, rows = job.output, counts.rows.total()
        suffix = ".tfrecord.gz" if output.compression == "gzip" else ".tfrecord"
        paths: list[str] = []
        part_of, shard_of, starts = [], list[int](), {}
        for part, extent in sorted(counts.extents.items()):
            name, span = parts.name(part, fold_names), extent.highest - extent.lowest + 1
            if output.layout == "copies":
                own = [name + suffix]
            else:
                count = min(-(-extent.bytes // output.shard_size), rows)
                own = [f"parts/{name}-{index:05d}{suffix}" for index in range(count)]
            each = -(-(extent.carried if job.reads_by_offset else extent.bytes) // (PIECE * len(own)))
            pieces = each * len(own)
            edges = [extent.lowest + span * index // pieces for index in range(1, pieces)]
            starts[part] = len(shard_of), np.array(edges, np.uint64)
            shard_of += [len(paths) + index // each for index in range(pieces)]
            paths += own
            part_of += [part] * len(own)
        return cls(len(shard_of), sum(each.bytes for each in counts.extents.values()), paths, part_of, shard_of, starts)

    def files_of(self, shard: int, records: int, size: int, wanted: int) -> list[str]:
        """A shard's path; or several, each for an equal share of its records, if equal records have swollen it.

        Equal records have one sort key. Chance alone does not make a shard of many records twice the wanted size.
        """
        path, part = self.paths[shard], self.part_of[shard]
        if size <= 2 * wanted or records < MANY_RECORDS or part == parts.TEST or parts.is_copy(part):
            return [path]
        count = min(-(-size // wanted), records)
        return [path.replace(".tfrecord", f"-{index:05d}.tfrecord") for index in range(count)]

    def groups(self, table: pa.Table) -> Array:
        order, found = table["order"].to_numpy(), np.empty(len(table), np.int64)
        for part, start, stop in strings.runs(table["part"].to_numpy()):
            first, edges = self.starts[part]
            found[start:stop] = first + np.searchsorted(edges, order[start:stop], "right")
        return found

    def sort(self, table: pa.Table) -> tuple[pa.Table, Array]:
        """Sorted within each piece too."""
        return (table := sorted_records(table)), self.groups(table)
