"""Grouping the rows of tables. A table is sorted so that each group is one slice, which is shuffled as one element."""

import abc
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.engine import scratch
from beam_pipeline.engine.batching import BATCH, batched, is_rising, reordered, row_bytes
from beam_pipeline.engine.steps import FlatMapTo, Tables
from beam_pipeline.records import strings
from beam_pipeline.records.strings import Array

Keyed: TypeAlias = tuple[int, pa.Table]
Group: TypeAlias = tuple[int, Iterable[pa.Table]]
ELEMENT = 4 << 20  # the most bytes in an element of a cluster's shuffle, unless a single row has more
ONE_LEVEL = 256  # the most groups that a large job cuts a table into at once
_FEW_TABLES, _LARGEST_TABLE = 8, 4 * BATCH


@dataclass(frozen=True)
class Shuffling:
    """How a run moves its tables."""

    workers: int
    scratch: str | None = None  # the folder that tables spill to, where all the workers share a machine
    large: bool = False  # whether to allow two rounds of grouping: very many groups would make the slices tiny

    def table_bytes(self, in_all: int) -> int:
        """How large to make the tables of so many bytes of rows, on their way to a further shuffle.

        Each table is cut into a slice for each group, so the slices grow with the square of the job. Tables that travel
        as files may be larger than a runner's elements, which makes for fewer.
        """
        return min(max(2 * BATCH, in_all // _FEW_TABLES), _LARGEST_TABLE) if self.scratch else BATCH


@dataclass(frozen=True)
class Grouping(abc.ABC):
    """A rule that puts each row of a table into one of `count` groups."""

    count: int

    @abc.abstractmethod
    def groups(self, table: pa.Table) -> Array:
        """Each row's group, from 0 to count - 1."""

    def sort(self, table: pa.Table) -> tuple[pa.Table, Array]:
        """The table in the order of its groups, and each row's group. A table that has this order is not copied."""
        if is_rising(groups := self.groups(table)):
            return table, groups
        order = np.argsort(groups.astype(np.min_scalar_type(self.count)), kind="stable")
        return reordered(table, order), groups[order]

    def destinations(self, group: int, rows: pa.Table) -> Iterable[int]:
        """The keys that these rows of one group are sent to: the group's own, unless it is salted."""
        return (group,)


@dataclass(frozen=True)
class Buckets(Grouping):
    """Equal ranges of the uint64 hash in a column."""

    column: str = "key"

    @classmethod
    def at_least(cls, count: float, workers: int, column: str = "key") -> "Buckets":
        """At least `count` buckets, rounded up so that every worker gets the same number of them."""
        return cls(max(1, math.ceil(count / workers)) * workers, column)

    def of_keys(self, keys: Array) -> Array:
        return (((keys >> 32) * np.uint64(self.count)) >> 32).astype(np.int64)

    def groups(self, table: pa.Table) -> Array:
        return self.of_keys(table[self.column].to_numpy())


def slices(table: pa.Table, groups: Array, shuffling: Shuffling) -> Iterator[Keyed]:
    """Cuts a table into (group, slice) elements for a shuffle. `groups` has each row's group, and equal ones adjoin."""
    spilled = scratch.spill(table, shuffling.scratch)
    weights = None if spilled or table.nbytes <= ELEMENT else row_bytes(table)
    for group, start, stop in strings.runs(groups):
        for first, last in [(0, stop - start)] if weights is None else strings.slabs(weights[start:stop], ELEMENT):
            yield group, scratch.slice_of(table, start + first, start + last)


class KeyByGroup(beam.PTransform):
    """From tables to (group, slice of a table).

    `choose(*arguments)` gives the Grouping. It is called on the workers, so it can depend on side inputs and on files.
    """

    def __init__(self, shuffling: Shuffling, choose: Callable[..., Grouping], *arguments: Any) -> None:
        super().__init__()
        self._shuffling, self._choose, self._arguments = shuffling, choose, arguments

    def expand(self, tables: Tables) -> beam.PCollection[Any]:
        shuffling, choose = self._shuffling, self._choose

        def step(cut: Callable[..., Iterable[Keyed]]) -> beam.ParDo:
            return FlatMapTo(Keyed, lambda each, *given: cut(each, shuffling, choose(*given)), *self._arguments)

        if not shuffling.large:
            return tables | "Cut" >> step(_cut)
        coarse = tables | "CutCoarsely" >> step(_cut_if_many) | beam.GroupByKey()
        return (tables | "Cut" >> step(_cut_if_few), coarse | "CutAgain" >> step(_cut_again)) | beam.Flatten()


class GroupTables(KeyByGroup):
    """From tables to (group, the tables of its rows)."""

    def expand(self, tables: Tables) -> beam.PCollection[Any]:
        return super().expand(tables) | "Group" >> beam.GroupByKey()


def _cut(table: pa.Table, shuffling: Shuffling, grouping: Grouping) -> Iterator[Keyed]:
    for group, rows in slices(*grouping.sort(table), shuffling):
        yield from ((key, rows) for key in grouping.destinations(group, rows))


def _cut_if_few(table: pa.Table, shuffling: Shuffling, grouping: Grouping) -> Iterable[Keyed]:
    return _cut(table, shuffling, grouping) if grouping.count <= ONE_LEVEL else ()


def _cut_if_many(table: pa.Table, shuffling: Shuffling, grouping: Grouping) -> Iterator[Keyed]:
    if grouping.count > ONE_LEVEL:
        table, groups = grouping.sort(table)
        yield from slices(table, groups // (math.isqrt(grouping.count - 1) + 1), shuffling)


def _cut_again(group: Group, shuffling: Shuffling, grouping: Grouping) -> Iterator[Keyed]:
    for table in batched(group[1], 4 * BATCH):
        yield from _cut(table, shuffling, grouping)
