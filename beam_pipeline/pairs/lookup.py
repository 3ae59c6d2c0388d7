"""Finding the items of ids, within one bucket of items."""

import functools
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.engine.batching import sorted_by, together, with_columns
from beam_pipeline.job import schemas
from beam_pipeline.records import hashing, quick_hash, strings
from beam_pipeline.records.hash_set import HashIndex
from beam_pipeline.records.strings import BYTES, Array, Strings, whole

FOUND, MISSING, AMBIGUOUS = range(3)


class Lookup:
    """`duplicates` is first or last, to choose between different items with one id; or None, to refuse both."""

    def __init__(self, tables: Iterable[pa.Table], duplicates: str | None) -> None:
        self.items = sorted_by(together(tables), "key")
        self.ambiguous = np.zeros(len(self.items), bool)
        if _repeats(self.items):
            self._choose(duplicates)
        self._ids = whole(self.items["id"])

    @functools.cached_property
    def _keys(self) -> HashIndex | None:
        """None if different ids have one key."""
        return None if _repeats(self.items) else HashIndex(self.items["key"].to_numpy())

    def _choose(self, duplicates: str | None) -> None:
        """Keeps one item for each id."""
        codes = whole(self.items["id"]).dictionary_encode().indices.to_numpy()
        rows, content = self.items["row"].to_numpy(), self.items["content"].to_numpy()
        order = np.lexsort((-rows if duplicates == "last" else rows, codes))
        kept = order[np.r_[True, np.diff(codes[order]) > 0]]
        self.items, self.ambiguous = self.items.take(kept), np.zeros(len(kept), bool)
        if duplicates is None:
            self.ambiguous[codes[content != content[kept][codes]]] = True

    def find(self, ids: Strings, keys: Array) -> tuple[Array, Array]:
        """For each id, the place of some item; and FOUND if that is the id's own, or else why it has none."""
        if self._keys is None:
            places = pc.index_in(ids, value_set=self._ids).fill_null(0).to_numpy()
        else:
            places = self._keys.places(keys)
        same = pc.equal(strings.take(self._ids, places), ids).fill_null(False).to_numpy(zero_copy_only=False)
        return places, np.where(same, self.ambiguous[places] * AMBIGUOUS, MISSING).astype(np.int8)


def _repeats(items: pa.Table) -> bool:
    return bool((np.diff(items["key"].to_numpy()) == 0).any())


def blanked(column: pa.Array, unused: Array) -> pa.Array:
    """The column with no bytes, or 0, in the rows that got no item."""
    if not unused.any():
        return column
    return pc.if_else(unused, pa.scalar(b"" if column.type == BYTES else 0, column.type), column)


def with_keys(rows: pa.Table) -> pa.Table:
    """Adds `key_N`. A null id gets one that is its row's own, so that such rows do not pile up in one bucket."""
    keys = {}
    for side in schemas.sides_of(rows):
        keys[f"key_{side}"] = key = quick_hash.of_strings(ids := whole(rows[f"id_{side}"]))
        if ids.null_count:
            keys[f"key_{side}"] = np.where(nulls_in(ids), hashing.mix(rows["row"].to_numpy(), side), key)
    return with_columns(rows, **keys)


def nulls_in(column: pa.Array) -> Array:
    return column.is_null().to_numpy(zero_copy_only=False)
