"""64-bit hashes for use within one run. They tell values apart, and no fold depends on them.

Random negatives do, so a release that changes them draws other ones.

A call to a hash library costs about 100 ns, which for a short id is most of what joining it costs. Short values are
therefore hashed with NumPy, eight bytes at a time.
"""

import itertools

import numpy as np
import xxhash

from beam_pipeline.records import strings
from beam_pipeline.records.strings import Array, Strings
from beam_pipeline.records.words import words_at

_SHORT = 48
_AT_ONCE = 1 << 13  # values, so that the work stays in the processor's cache
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


def mixed(bits: Array) -> Array:
    """SplitMix64's last step: a permutation of uint64 in which every bit affects every other.

    Folds and negatives are drawn with it too, so unlike the hashes below it must never change.
    """
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


def of_strings(values: Strings) -> Array:
    data, bounds = strings.flat(values)
    return of_ranges(data, bounds[:-1], bounds[1:])


def of_ranges(data: Array, starts: Array, stops: Array) -> Array:
    found, is_long = np.empty(len(starts), np.uint64), stops - starts > _SHORT
    long, short = np.flatnonzero(is_long), np.flatnonzero(~is_long)
    view, digest = data.data, xxhash.xxh3_64_digest
    ranges = zip(starts[long].tolist(), stops[long].tolist(), strict=True)
    found[long] = np.frombuffer(b"".join([digest(view[start:stop]) for start, stop in ranges]), ">u8")
    for first in range(0, len(short), _AT_ONCE):
        some = short[first : first + _AT_ONCE] if len(long) else slice(first, first + _AT_ONCE)
        found[some] = _of_short(data, starts[some], stops[some] - starts[some])
    return found


def _of_short(data: Array, starts: Array, sizes: Array) -> Array:
    shortest, longest = int(sizes.min()), int(sizes.max())
    sizes = sizes[:1] if shortest == longest else sizes
    state = (sizes.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for at, word in zip(itertools.count(0, 8), words_at(data, starts, max(longest, 1))):
        if shortest < at + 8:
            word &= _MASKS[np.clip(sizes - at, 0, 8)]
        state = np.where(sizes > at, mixed(state ^ word), state) if at >= max(shortest, 1) else mixed(state ^ word)
    return state
