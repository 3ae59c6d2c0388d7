"""Looking for many uint64 hashes among some known ones, more quickly than a binary search for each would."""

import numpy as np

from beam_pipeline.records import hashing, strings
from beam_pipeline.records.strings import Array

_MOST_BITS = 24


def find_many(known: Array, hashes: Array) -> Array:
    """`hashing.find`, with no table. It seeks the hashes in rising order, which keeps within the processor's cache."""
    order, found = strings.sorting(hashes), np.empty(len(hashes), np.int64)
    found[order] = hashing.find(known, hashes[order])
    return found


class HashSet:
    """For hashes that are mostly not among the `known` ones, which are sorted. A table of high bits rules most out."""

    def __init__(self, known: Array) -> None:
        bits = min(len(known).bit_length() + 3, _MOST_BITS)
        self._known, self._shift, self._seen = known, 64 - bits, np.zeros(1 << bits, bool)
        self._seen[self._high_bits(known)] = True

    def find(self, hashes: Array) -> Array:
        """What `hashing.find` gives."""
        found, maybe = np.full(len(hashes), -1), np.flatnonzero(self._seen.take(self._high_bits(hashes)))
        found[maybe] = hashing.find(self._known, hashes[maybe])
        return found

    def _high_bits(self, hashes: Array) -> Array:
        return (hashes >> self._shift).view(np.int64)


class HashIndex:
    """For hashes that mostly are among the `known` ones, which are sorted. A table of their range places most."""

    def __init__(self, known: Array) -> None:
        self._known, self._lowest = known, known[0]
        self._shift = max(int(known[-1] - known[0]).bit_length() - len(known).bit_length() - 1, 0)
        self._places = np.zeros(self._slots(known[-1:])[0] + 1, np.int32)
        self._places[self._slots(known)] = np.arange(len(known))

    def places(self, hashes: Array) -> Array:
        """The position of each hash that is known, and some position for any other."""
        found = self._places.take(self._slots(hashes), mode="clip").astype(np.int64)
        others = np.flatnonzero(self._known.take(found) != hashes)
        found[others] = np.minimum(np.searchsorted(self._known, hashes[others]), len(self._known) - 1)
        return found

    def _slots(self, hashes: Array) -> Array:
        return (hashes - self._lowest >> self._shift).view(np.int64)
