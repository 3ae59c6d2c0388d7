"""Looking for many uint64 hashes among some known ones, where most are not there."""

import numpy as np

from beam_pipeline.records import hashing
from beam_pipeline.records.strings import Array

_MOST_BITS = 24


class HashSet:
    """`known` is sorted. A table of their high bits spares most other hashes the search."""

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
