"""The items that random negatives are drawn from. One worker prepares them, and leaves them in files for all."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_pipeline.engine import scratch
from beam_pipeline.engine.batching import together
from beam_pipeline.negatives.relations import Relations
from beam_pipeline.negatives.ring import Ring
from beam_pipeline.negatives.validity import OF_ITEMS, Items
from beam_pipeline.records import hashing
from beam_pipeline.records.strings import BYTES, Array, whole

_SALT = 0x4E47 << 32  # keeps the draw apart from other uses of the seed


def seeded(hashes: Array, seed: int) -> Array:
    return hashing.mix(hashes, _SALT + seed)


@dataclass(frozen=True)
class Pool:
    items: Items
    rings: dict[int, Ring]  # by zone

    @classmethod
    def of(cls, tables: Iterable[pa.Table], relations: Relations, seed: int) -> "Pool":
        pool = cls(items := Items.of(together(each.select(OF_ITEMS) for each in tables), relations), {})
        for zone in np.unique(items.zones).tolist():
            these = pool.in_zone(zone)
            # Copies share their thing's place on the ring. The low bits only settle their order there.
            pool.rings[zone] = Ring.of(these, seeded(items.things[these], seed) ^ items.keys[these] >> 24)
        return pool

    def in_zone(self, zone: int) -> Array:
        return np.flatnonzero(self.items.zones == zone).astype(np.int32)

    def save(self, folder: str) -> "SavedPool":
        rings = {zone: scratch.save(pa.table({"arcs": ring.arcs}), folder) for zone, ring in self.rings.items()}
        items = pa.table({each.name: getattr(self.items, each.name) for each in fields(Items)})
        return SavedPool(scratch.save(items, folder), rings)


class SavedPool(NamedTuple):
    """Paths. Files on a disk are mapped into memory, so the workers of one machine share them."""

    items: str
    rings: dict[int, str]

    def load(self) -> Pool:
        columns = map(whole, scratch.load(self.items).columns)
        items = Items(*(each if each.type == BYTES else each.to_numpy() for each in columns))
        return Pool(items, {zone: Ring(scratch.load(path)["arcs"].to_numpy()) for zone, path in self.rings.items()})
