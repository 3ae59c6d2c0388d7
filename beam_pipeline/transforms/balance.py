"""Sizing a join's buckets by what is really in it, and salting those that one id makes heavy."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from beam_pipeline.folds import hashing
from beam_pipeline.formats.strings import Array
from beam_pipeline.transforms.parcels import Parcel
from beam_pipeline.transforms.shuffle import Buckets, Keyed, by_key

ITEM_BYTES = 32 << 20  # of a bucket's items, which a worker holds
PROBE_BYTES = 64 << 20  # of its pairs, which a cluster's worker holds too
_HOT_IN_A_PARCEL, _HOT_IN_ALL = 8, 1000


class Load:
    """What goes into a join. The sum of all Loads is the Grouping of both its inputs."""

    def __init__(self, workers: int = 1) -> None:
        self.workers = workers
        self.item_bytes = self.probe_bytes = self.pairs = 0
        self.hot = Counter[int]()  # bytes of pairs, for the busiest ids' hashes

    def add(self, other: "Load") -> "Load":
        self.item_bytes += other.item_bytes
        self.probe_bytes += other.probe_bytes
        self.pairs += other.pairs
        self.hot.update(other.hot)
        if len(self.hot) > 2 * _HOT_IN_ALL:
            self.hot = Counter(dict(self.hot.most_common(_HOT_IN_ALL)))
        return self

    @cached_property
    def _buckets(self) -> Buckets:
        return Buckets.at_least(max(self.item_bytes / ITEM_BYTES, self.probe_bytes / PROBE_BYTES), self.workers)

    @cached_property
    def _salts(self) -> Array:
        buckets = self._buckets.of_keys(np.array(list(self.hot), np.uint64))
        return np.bincount(buckets, list(self.hot.values()), self.count).astype(np.int64) // PROBE_BYTES + 1

    @property
    def count(self) -> int:
        return self._buckets.count

    def groups(self, table: pa.Table) -> Array:
        return self._buckets.groups(table)

    def sort(self, table: pa.Table) -> pa.Table:
        return by_key(table)

    def salts(self, bucket: int) -> int:
        return int(self._salts[bucket])


def weigh_items(parcel: Parcel) -> Iterator[Load]:
    load = Load()
    load.item_bytes = parcel.nbytes
    yield load


def weigh_probes(parcel: Parcel) -> Iterator[Load]:
    keys, load = parcel.table()["key"].to_numpy(), Load()
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    counts = np.diff(starts, append=len(keys))
    load.probe_bytes, load.pairs = parcel.nbytes, len(keys)
    for run in np.argsort(-counts)[:_HOT_IN_A_PARCEL].tolist():
        load.hot[int(keys[starts[run]])] = parcel.nbytes * int(counts[run]) // len(keys)
    yield load


def to_every_salt(keyed: Keyed, load: Load) -> Iterator[Keyed]:
    bucket, parcel = keyed
    return ((bucket + salt * load.count, parcel) for salt in range(load.salts(bucket)))


def to_one_salt(keyed: Keyed, load: Load) -> Iterator[Keyed]:
    bucket, parcel = keyed
    if (salts := load.salts(bucket)) > 1:
        bucket += int(hashing.mix(parcel.table()["row"][:1].to_numpy(), 0)[0]) % salts * load.count
    yield bucket, parcel
