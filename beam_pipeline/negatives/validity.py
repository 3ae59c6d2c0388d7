"""Which items may be a negative for a positive, whatever else is drawn. Random and ranked negatives both ask here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from beam_pipeline.job.roles import Role
from beam_pipeline.negatives.relations import Relations, pair_hashes
from beam_pipeline.records.hash_set import HashSet
from beam_pipeline.records.strings import Array, Strings, taker, whole
from beam_pipeline.splits.split import Split

OF_ROWS = ["id_1", "key_1", "content_1", "key_2", "part", "role"]  # the columns of schemas.FOLDED that Validity reads
OF_ITEMS = ["id", "key", "content"]  # and those of schemas.ITEMS


def kinds_of(rows: pa.Table, relations: Relations, split: Split) -> Array:
    """A number that is equal for the rows of one query if they are allowed the same items."""
    hashed = (rows["role"].to_numpy() == Role.MAIN) & (split.negative_odds > 1)
    parts = np.where(hashed, rows["part"].to_numpy() + 1, 0)
    return parts << 16 | relations.zone_of_items(rows["key_2"].to_numpy()).astype(np.uint16)


@dataclass(frozen=True)
class Items:
    """Candidates, with what their validity depends on."""

    ids: Strings
    keys: Array
    contents: Array
    things: Array
    clusters: Array
    zones: Array
    hashed: Strings  # the ids that the split hashes in their place

    @classmethod
    def of(cls, items: pa.Table, relations: Relations) -> "Items":
        ids, keys, contents = whole(items["id"]), items["key"].to_numpy(), items["content"].to_numpy()
        things, hashed = relations.items(keys), relations.hashed_ids(ids, keys, later_side=True)
        return cls(ids, keys, contents, things, relations.clusters(things), relations.zone_of_items(keys), hashed)

    @cached_property
    def hashed_at(self) -> Callable[[Array], Strings]:
        return taker(self.hashed)


class Validity:
    """Judges some items for some positive rows. The methods take positions among those.

    `barred` are the sorted hashes of the ends of the rows' queries: see labelled.py.

    A negative keeps its positive's first item, group and time, and goes into its positive's part. That is enough for
    most splits. Under `item`, it must also come from the zone of the item that it replaces. Under `hash`, the new pair
    must hash to that part, unless the positive's part is not the hash's choice, as that of an extra row is not.
    """

    def __init__(self, rows: pa.Table, items: Items, barred: Array, relations: Relations, split: Split) -> None:
        self._rows, self._barred, self._relations, self._split = rows, HashSet(barred), relations, split
        self.items, self.contents = items, rows["content_1"].to_numpy()
        self.queries = relations.queries(keys := rows["key_1"].to_numpy())  # their things
        self.clusters = relations.clusters(self.queries)
        self.zones = relations.zone_of_items(rows["key_2"].to_numpy())  # the only one that each row may take items from
        self._hashed_at = taker(relations.hashed_ids(whole(rows["id_1"]), keys, later_side=False))
        self._parts, self._placed = rows["part"].to_numpy(), rows["role"].to_numpy() == Role.MAIN
        self.zone_count = relations.zones
        self.odds = split.negative_odds  # about one in so many of a zone's items is allowed, at worst

    def kinds(self, rows: Array) -> Array:
        return kinds_of(self._rows.select(["key_2", "part", "role"]).take(rows), self._relations, self._split)

    def unrelated(self, rows: Array | int, items: Array) -> Array:
        """Whether each item is neither in its query's cluster nor has its content."""
        own, apart = self.contents[rows], self.clusters[rows] != self.items.clusters[items]
        return apart & ((own == 0) | (own != self.items.contents[items]))

    def allows(self, rows: Array, items: Array) -> Array:
        found = self._fits_the_split(rows, items)
        rows, items = rows[found], items[found]
        valid = self.unrelated(rows, items)
        for others in (self.items.things[items], self.items.contents[items]):
            valid &= self._barred.find(pair_hashes(self.queries[rows], others)) < 0
        found[found] = valid
        return found

    def _fits_the_split(self, rows: Array, items: Array) -> Array:
        found = self.items.zones[items] == self.zones[rows] if self.zone_count > 1 else np.ones(len(rows), bool)
        if self.odds > 1:
            first, second = self._hashed_at(rows), self.items.hashed_at(items)
            fits = self._split.allows_negatives(first, second, self._parts[rows], self._relations.separate_ids)
            found &= fits | ~self._placed[rows]
        return found
