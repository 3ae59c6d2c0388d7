"""In how many pairs, or longer records, each item is. The counts are exact, since all of an id's meet in one bucket."""

import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

_BUSIEST = 10


def id_bytes(ids: pa.Array) -> pa.Array:
    return ids if pa.types.is_large_binary(ids.type) else ids.cast(pa.large_string()).cast(pa.large_binary())


def _once_a_record(sides: Sequence[pa.Array]) -> pa.ChunkedArray:
    """The ids of some sides. An item that a record has twice, as when it is paired with itself, counts once."""
    ends = [pa.table({"record": pc.list_parent_indices(ids), "id": id_bytes(ids.flatten())}) for ids in sides]
    table = pa.concat_tables(ends)
    return (table.group_by(["record", "id"], use_threads=False).aggregate([]) if len(sides) > 1 else table)["id"]


def id_buckets(sides: Sequence[pa.Array], separate: bool, buckets: int) -> Iterator[tuple[int, list]]:
    """A batch's (side, id, pairs) by bucket, from each side's id feature, which a record may lack.

    The side is 0 where there is one id space. Otherwise it is 1 for the first side, and 2 for all the others.
    """
    ends = {1: _once_a_record(sides[:1]), 2: _once_a_record(sides[1:])} if separate else {0: _once_a_record(sides)}
    found = defaultdict(list)
    for side, ids in ends.items():
        for item, pairs in zip(*(each.to_pylist() for each in pc.value_counts(ids).flatten()), strict=True):
            found[zlib.crc32(item) % buckets].append((side, item, pairs))
    return iter(found.items())


@dataclass
class Degrees:
    items: dict[int, Counter[int]] = field(default_factory=dict)  # by side, then by number of pairs
    busiest: list[tuple[int, int, bytes]] = field(default_factory=list)  # pairs, side, id

    @classmethod
    def of(cls, bucket: Iterable[list[tuple[int, bytes, int]]]) -> "Degrees":
        totals, found = Counter[tuple[int, bytes]](), cls()
        for batch in bucket:
            for side, item, pairs in batch:
                totals[side, item] += pairs
        for (side, pairs), items in Counter((side, pairs) for (side, _), pairs in totals.items()).items():
            found.items.setdefault(side, Counter())[pairs] = items
        found.busiest = heapq.nlargest(_BUSIEST, ((pairs, *key) for key, pairs in totals.items()))
        return found

    @property
    def total(self) -> int:
        return sum(items.total() for items in self.items.values())

    def add(self, other: "Degrees") -> "Degrees":
        for side, items in other.items.items():
            self.items.setdefault(side, Counter()).update(items)
        self.busiest = heapq.nlargest(_BUSIEST, [*self.busiest, *other.busiest])
        return self
