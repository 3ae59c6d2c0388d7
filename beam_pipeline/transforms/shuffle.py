"""Shuffling by ranges of a sorted column, so that a table is cut into slices and never into rows."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.formats.strings import Array, sorting
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.parcels import BATCH, Parcel, Stash, batched
from beam_pipeline.transforms.streams import each

Keyed = tuple[int, Parcel]
ONE_LEVEL = 256  # the most groups that a table is cut into at once


class Grouping(Protocol):
    @property
    def count(self) -> int: ...

    def groups(self, table: pa.Table) -> Array:
        """Each row's group, from 0 to count - 1. They rise along a table that `sort` gave."""

    def sort(self, table: pa.Table) -> pa.Table: ...


def by_key(table: pa.Table) -> pa.Table:
    return table.take(sorting(table["key"].to_numpy()))


@dataclass(frozen=True)
class Buckets:
    """Equal ranges of the uint64 hash in the column `key`."""

    count: int

    @classmethod
    def at_least(cls, count: float, workers: int) -> "Buckets":
        return cls(max(1, math.ceil(count / workers)) * workers)

    def of_keys(self, keys: Array) -> Array:
        return (((keys >> 32) * np.uint64(self.count)) >> 32).astype(np.int64)

    def groups(self, table: pa.Table) -> Array:
        return self.of_keys(table["key"].to_numpy())

    def sort(self, table: pa.Table) -> pa.Table:
        return by_key(table)


def _cut(parcel: Parcel, stash: Stash, grouping: Grouping, width: int = 1) -> Iterator[Keyed]:
    table = parcel.table()
    return stash.split(parcel, table, grouping.groups(table) // width)


def _cut_or_coarse(parcel: Parcel, stash: Stash, grouping: Grouping) -> Iterator[tuple[bool, Keyed]]:
    width = 1 if grouping.count <= ONE_LEVEL else math.isqrt(grouping.count - 1) + 1
    return ((width > 1, piece) for piece in _cut(parcel, stash, grouping, width))


def _cut_again(group: tuple[int, Iterable[Parcel]], stash: Stash, grouping: Grouping) -> Iterator[Keyed]:
    for table in batched((parcel.table() for parcel in group[1]), 4 * BATCH):
        for parcel in stash.put(grouping.sort(table)):
            yield from _cut(parcel, stash, grouping)


def keyed_by_group(parcels: Any, label: str, job: Job, grouping: Any) -> Any:
    """(group, Parcel) from sorted Parcels, ready to be grouped. `grouping` is a Grouping, or a side input with one."""
    if not job.large:
        return each(parcels, label, _cut, job.stash, grouping, gives=Keyed)
    pieces = each(parcels, label, _cut_or_coarse, job.stash, grouping)
    fine = each(pieces, f"{label}.Fine", lambda piece: [] if piece[0] else [piece[1]], gives=Keyed)
    coarse = each(pieces, f"{label}.Coarse", lambda piece: [piece[1]] if piece[0] else [], gives=Keyed)
    grouped = coarse | f"{label}.Group" >> beam.GroupByKey()
    again = each(grouped, f"{label}.Again", _cut_again, job.stash, grouping, gives=Keyed)
    return (fine, again) | f"{label}.Both" >> beam.Flatten()


def grouped(parcels: Any, label: str, job: Job, grouping: Any) -> Any:
    """(group, its Parcels)."""
    return keyed_by_group(parcels, f"{label}.Cut", job, grouping) | label >> beam.GroupByKey()
