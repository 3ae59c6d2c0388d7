"""What every worker knows of the items: which are copies, which match, and where the split put them."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_pipeline.engine.batching import sorted_by
from beam_pipeline.pairs.copies import Copies, item_hashes
from beam_pipeline.records import hashing, quick_hash
from beam_pipeline.records.hash_set import find_many
from beam_pipeline.records.strings import Array, Strings, whole


def things(copies: Copies, keys: Array, second: bool) -> Array:
    """A hash that each item shares with its copies alone. `second` is whether the keys are of --items-2."""
    own = item_hashes(keys, second)
    if not len(copies):
        return own
    contents = copies.contents(keys, second)
    return np.where(contents == 0, own, contents)


def pair_hashes(one: Array, other: Array) -> Array:
    """One hash for two, in this order. Its salt is not that of `item_hashes`, which would undo the order."""
    return hashing.mix(one, 1) + other


class Sources(NamedTuple):
    """The side inputs that Relations are made of."""

    copies: Iterable[pa.Table] = ()  # of COPIES, whatever the split makes of them
    originals: Iterable[pa.Table] = ()  # of COPIES, as the split hashes them
    zones: Iterable[pa.Table] = ()  # the `id` and `zone` of each item of the pool, if the split places items
    clusters: Iterable[pa.Table] = ()  # what `chains.chain` gave


class Relations:
    """`keys` are the hashes of ids. A query is on the first side, and an item on a later one."""

    def __init__(self, sources: Sources, separate_ids: bool) -> None:
        self.separate_ids = separate_ids
        self._copies, self._originals = Copies(sources.copies), Copies(sources.originals)
        zones = (
            pa.table({"key": quick_hash.of_strings(whole(each["id"])), "zone": each["zone"]}) for each in sources.zones
        )
        self._zones, self._clusters = _Lookup(zones, "zone"), _Lookup(sources.clusters, "cluster")
        self.zones = max(1, len(np.unique(self._zones.values)))

    def queries(self, keys: Array) -> Array:
        """The thing of each."""
        return things(self._copies, keys, False)

    def items(self, keys: Array) -> Array:
        """The thing of each."""
        return things(self._copies, keys, self.separate_ids)

    def clusters(self, of_things: Array) -> Array:
        return self._clusters.find(of_things, of_things)

    def zone_of_items(self, keys: Array) -> Array:
        return self._zones.find(keys, np.zeros(len(keys), np.int16))

    def hashed_ids(self, ids: Strings, keys: Array, later_side: bool) -> Strings:
        """The ids that the split hashes in place of these."""
        return self._originals.originals(ids, keys, later_side and self.separate_ids) if len(self._originals) else ids


class _Lookup:
    """From the column `key` of some tables to another."""

    def __init__(self, tables: Iterable[pa.Table], column: str) -> None:
        self._keys = self.values = np.zeros(0, np.uint64)
        if listed := sorted(tables, key=lambda each: each["key"][0].as_py()):
            table = pa.concat_tables(listed).combine_chunks()
            del listed
            table = sorted_by(table, "key")
            self._keys, self.values = table["key"].to_numpy(), table[column].to_numpy()

    def find(self, keys: Array, otherwise: Array) -> Array:
        if not len(self._keys):
            return otherwise
        at = find_many(self._keys, keys)
        return np.where(at < 0, otherwise, self.values[at])


class WithRelations:
    """Makes `function(element, Relations, ...)` take the Sources, which each worker puts together once."""

    def __init__(self, function: Callable[..., Iterable[Any]], separate_ids: bool) -> None:
        self._function, self._separate_ids = function, separate_ids
        self._relations: Relations | None = None

    def __call__(self, element: Any, *arguments: Any) -> Iterable[Any]:
        count = len(Sources._fields)
        if self._relations is None:
            self._relations = Relations(Sources(*arguments[:count]), self._separate_ids)
        return self._function(element, self._relations, *arguments[count:])
