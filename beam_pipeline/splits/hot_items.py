"""Counting the leakage of an item that is in too many rows for one group.

The ends of such an item are dealt to several groups by their pair, so that equal pairs still meet. Each of those groups
is told all the parts that the item is in.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from beam_pipeline.engine.batching import sorted_by, together
from beam_pipeline.engine.census import Census, cells_of
from beam_pipeline.engine.grouping import Buckets, Grouping
from beam_pipeline.records import strings
from beam_pipeline.records.strings import Array
from beam_pipeline.splits import leakage

ENDS_A_GROUP = 1 << 18


def are_hot(ends: pa.Table, census: Census) -> Array:
    return census.rows[cells_of(ends)] > ENDS_A_GROUP


@dataclass(frozen=True)
class SaltedEnds(Grouping):
    """The usual buckets, and after them the groups of each hot cell."""

    buckets: Buckets
    bounds: Array  # by cell: the first of its own groups

    @classmethod
    def of(cls, census: Census, workers: int) -> "SaltedEnds":
        hot = census.rows > ENDS_A_GROUP
        buckets = Buckets.at_least(census.rows[~hot].sum() / ENDS_A_GROUP, workers)
        bounds = buckets.count + strings.bounds_of(-(-census.rows // ENDS_A_GROUP) * hot)
        return cls(int(bounds[-1]), buckets, bounds)

    def groups(self, table: pa.Table) -> Array:
        cells = cells_of(table)
        first, salts = self.bounds[cells], self.bounds[cells + 1] - self.bounds[cells]
        salted = first + (table["row"].to_numpy() >> 1).astype(np.int64) % np.maximum(salts, 1)
        return np.where(salts > 0, salted, self.buckets.groups(table))


def thinned(ends: pa.Table, census: Census) -> pa.Table:
    """The ends, with the equal ones of hot items merged, since no salt parts the rows of a pair that is repeated."""
    if not (hot := are_hot(ends, census)).any():
        return ends
    merged = leakage.collapsed(ends.filter(hot))
    return ends if 2 * len(merged) > hot.sum() else together([ends.filter(~hot), merged])


class HotUses:
    """The different parts and sides in which each hot item is used."""

    def __init__(self, ends: pa.Table | None = None) -> None:
        self.table = leakage.uses_in(ends) if ends else None

    def add(self, other: "HotUses") -> "HotUses":
        if tables := [each for each in (self.table, other.table) if each]:
            self.table = sorted_by(leakage.uses_in(together(tables)), "key")
        return self

    def for_group(self, ends: pa.Table) -> pa.Table | None:
        """The uses of a group's items, if it is the group of a hot cell. No other group has an end in such a cell."""
        if not self.table:
            return None
        cell = int(cells_of(ends[:1])[0])
        start, stop = np.searchsorted(cells_of(self.table), [cell, cell + 1]).tolist()
        return self.table[start:stop]
