"""Random negatives. A positive's draws follow from the hashes of its two ids and from a Ring of the items.

A pair is drawn once in either order, and yet its two things may be queries in different buckets. So each pair has one
owner: a thing owns its pairs with those in the half of the ring that follows it. A query draws from that half, in which
any item is as likely to be as any other. Only if it runs out does it turn to the pairs that their owners have left.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_pipeline.negatives.pool import Pool, seeded
from beam_pipeline.negatives.ranking import places
from beam_pipeline.negatives.relations import Relations, pair_hashes
from beam_pipeline.negatives.ring import POINTS_A_HIT, Ring
from beam_pipeline.negatives.settings import NegativeSettings
from beam_pipeline.negatives.validity import Validity
from beam_pipeline.records import hashing, strings
from beam_pipeline.records.strings import Array
from beam_pipeline.splits.split import Split

_GUESSES = 32  # blind draws that the split allows, before a row reads the whole pool. Chance alone never leads there
_ROUNDS = 12  # of drawing again where a pair was taken
_HALF = 1 << 63  # of the ring
_AT_ONCE = 1 << 15  # slots, so that the temporary arrays stay in the processor's cache
_FEWEST_POINTS, _MOST_POINTS_EACH = 1 << 13, 64  # at a time: the last few slots throw several each


class _Throwing(NamedTuple):
    """Slots that have no item yet, each with its next lot, its row, and the start of the half that its row owns."""

    slots: Array
    lots: Array
    rows: Array
    starts: Array


class Draws:
    """The negatives of all the positive `rows` of some things. What one thing gets does not depend on the others.

    There is one slot for each negative wanted. Slot i belongs to the row `i // count` in the order of the rows' lots.
    """

    def __init__(
        self, rows: pa.Table, barred: Array, pool: Pool, relations: Relations, split: Split, settings: NegativeSettings
    ) -> None:
        self._pool, self._count, self._tuples = pool, settings.negatives, settings.tuples
        self._seed, self._keys = split.seed, rows["key_1"].to_numpy()
        self._validity = Validity(rows, pool.items, barred, relations, split)
        self._starts = seeded(self._validity.queries, self._seed)  # of the halves that the rows own
        lots = seeded(pair_hashes(self._keys, rows["key_2"].to_numpy()), self._seed)
        self._rows = strings.sorting(lots, rows["part"].to_numpy(), rows["row"].to_numpy())
        repeats = places(lots[self._rows])  # of a pair that several rows have
        lots = lots[self._rows] + repeats.astype(np.uint64)
        # A slot's points are the hashes of its lot, of that plus 1, and so on.
        self._lots = np.stack([hashing.mix(lots, place) for place in range(self._count)], axis=1).reshape(-1)
        self._items = np.full(len(self._lots), -1, np.int32)
        self._taken = np.zeros(0, np.uint64)
        self._any_pair = self._tuples  # tuples may share their negatives

    def draw_own(self) -> None:
        """Draws from the pairs that each query owns or, for tuples, from all."""
        for zone, slots in self._open_slots():
            self._guess(slots, self._pool.rings[zone])
            self._search(slots[self._items[slots] < 0], zone)

    def draw_rest(self, claimed: Array) -> None:
        """Draws from the other pairs, but for those that their owners drew. `claimed` are the hashes of such ends."""
        self._any_pair, self._taken = True, np.union1d(self._taken, claimed)
        for zone, slots in self._open_slots():
            self._search(slots, zone)

    def items(self) -> Array:
        """For each row, its positions in the pool, followed by -1 where it is short."""
        items = np.empty((len(self._rows), self._count), np.int32)
        items[self._rows] = self._items.reshape(items.shape)
        short = np.flatnonzero((items < 0).any(axis=1))
        items[short] = np.take_along_axis(items[short], np.argsort(items[short] < 0, axis=1, kind="stable"), axis=1)
        return items

    def _rows_of(self, slots: Array) -> Array:
        return self._rows[slots // self._count]

    def _open_slots(self) -> Iterator[tuple[int, Array]]:
        """Those that draw from each zone of the pool."""
        slots = np.flatnonzero(self._items < 0)
        zones = self._validity.zones[self._rows_of(slots)]
        for zone in np.unique(zones).tolist():
            yield zone, slots[zones == zone]

    def _allowed(self, rows: Array, items: Array) -> Array:
        """The positions of the draws that may stand."""
        at = np.flatnonzero(self._validity.allows(rows, items))
        if self._any_pair:
            return at
        return at[seeded(self._pool.items.things[items[at]], self._seed) - self._starts[rows[at]] < _HALF]

    def _guess(self, slots: Array, ring: Ring) -> None:
        for _ in range(_ROUNDS):
            self._throw_until_hit(slots, ring)
            slots = slots[self._items[slots] >= 0]
            slots = slots[~self._take(slots, self._items[slots])]
            self._items[slots] = -1

    def _throw_until_hit(self, slots: Array, ring: Ring) -> None:
        """Gives each slot the first valid item that its next points hit, unless that takes too many."""
        rows, points = self._rows_of(slots), _GUESSES * POINTS_A_HIT * self._validity.odds
        left = _Throwing(slots, self._lots[slots], rows, self._starts[rows])
        while points and (count := len(left.slots)):
            each = min(max(_FEWEST_POINTS // count, 1), _MOST_POINTS_EACH, points)
            batches = (_Throwing(*(column[at : at + _AT_ONCE] for column in left)) for at in range(0, count, _AT_ONCE))
            missed = np.flatnonzero(np.concatenate([self._throw(batch, each, ring) for batch in batches]))
            left = _Throwing(*(column.take(missed) for column in left._replace(lots=left.lots + each)))
            points -= each

    def _throw(self, batch: _Throwing, each: int, ring: Ring) -> Array:
        """Throws so many points for each slot, and gives which slots hit no valid item."""
        slots, lots, rows, starts = batch
        thrown = (lots[:, None] + np.arange(each, dtype=np.uint64)).reshape(-1) if each > 1 else lots
        spots = hashing.mix(thrown, 0)
        items = ring.hit_by(spots if self._any_pair else (spots >> 1) + starts.repeat(each))
        found = np.flatnonzero(items >= 0)
        found = found[self._allowed(rows[found // each], items[found])]
        found = found[places(found // each) == 0] if each > 1 else found
        done, missed = found // each, np.ones(len(slots), bool)
        self._items[slots[done]], self._lots[slots[done]], missed[done] = items[found], thrown[found] + 1, False
        return missed

    def _pairs(self, slots: Array, items: Array) -> Array:
        """Equal for two draws of which only one may stand."""
        rows = self._rows_of(slots)
        return pair_hashes(rows if self._tuples else self._validity.queries[rows], self._pool.items.things[items])

    def _take(self, slots: Array, items: Array) -> Array:
        """Which of these draws stand: the first of each pair that is not taken yet."""
        order = strings.sorting(pairs := self._pairs(slots, items))
        pairs = pairs[firsts := order[places(pairs[order]) == 0]]
        new, stand = hashing.find(self._taken, pairs) < 0, np.zeros(len(slots), bool)
        stand[firsts[new]] = True
        if new.any():
            self._taken = np.insert(self._taken, np.searchsorted(self._taken, pairs[new]), pairs[new])
        return stand

    def _search(self, slots: Array, zone: int) -> None:
        """Fills what guessing left, so that a row is short only if no valid negative remains."""
        for alike, valid in self._candidates(slots, zone):
            owners = alike // self._count if self._tuples else np.zeros(len(alike))
            for _, start, stop in strings.runs(owners) if len(valid) else ():
                these, slot = alike[start:stop], alike[start]
                items = valid[np.argsort(hashing.mix(self._pool.items.keys[valid] + self._lots[slot], 0))]
                pairs, firsts = np.unique(self._pairs(np.full(len(items), slot), items), return_index=True)
                items = items[np.sort(firsts[hashing.find(self._taken, pairs) < 0])[: len(these)]]
                self._take(these[: len(items)], items)
                self._items[these[: len(items)]] = items

    def _candidates(self, slots: Array, zone: int) -> Iterator[tuple[Array, Array]]:
        """Groups of slots that have the same valid items, each with those items.

        If a cluster or a content takes up nearly all the pool, the pool is read once for it, and not for each query.
        """
        if not len(slots):
            return
        validity, rows, pool = self._validity, self._rows_of(slots), self._pool.in_zone(zone)
        kinds = validity.kinds(rows)
        for related in _groups(validity.clusters[rows], validity.contents[rows]):
            others = pool[validity.unrelated(int(rows[related[0]]), pool)]
            for alike in _groups(self._keys[rows[related]], kinds[related]) if len(others) else ():
                row = rows[related[alike[0]]]
                yield slots[related[alike]], others[self._allowed(np.full(len(others), row), others)]


def _groups(one: Array, other: Array) -> list[Array]:
    """The rising positions of each distinct pair of values."""
    order = np.lexsort((other, one))
    one, other = one[order], other[order]
    return np.split(order, np.flatnonzero((one[1:] != one[:-1]) | (other[1:] != other[:-1])) + 1)
