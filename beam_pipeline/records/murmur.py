"""MurmurHash3_x64_128 of many keys of one length, in NumPy, which is two or three times as fast as a call for each."""

import numpy as np

from beam_pipeline.records.strings import Array
from beam_pipeline.records.words import words_at

_C1, _C2 = np.uint64(0x87C37B91114253D5), np.uint64(0x4CF5AD432745937F)
_AT_ONCE = 1 << 13  # keys, so that the work stays in the processor's cache


def of_ranges(data: Array, starts: Array, length: int, seed: int) -> Array:
    """The two halves of the hash of the `length` bytes at each start."""
    found = np.empty((len(starts), 2), np.uint64)
    for first in range(0, len(starts), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        found[some, 0], found[some, 1] = _of_words(words_at(data, starts[some], length), length, seed)
    return found


def _of_words(words: Array, length: int, seed: int) -> tuple[Array, Array]:
    """Row i of `words` is word i of every key."""
    if length % 8:
        words[-1] &= np.uint64((1 << 8 * (length % 8)) - 1)
    evens, odds = _rotated(words[::2] * _C1, 31) * _C2, _rotated(words[1::2] * _C2, 33) * _C1
    one, two = np.full((2, words.shape[1]), seed, np.uint64)
    for even, odd in zip(evens[: length // 16], odds, strict=False):
        one = (_rotated(one ^ even, 27) + two) * 5 + 0x52DCE729
        two = (_rotated(two ^ odd, 31) + one) * 5 + 0x38495AB5
    for half, tail in ((one, evens), (two, odds)):
        if len(tail) > length // 16:
            half ^= tail[-1]
        half ^= np.uint64(length)
    one += two
    one, two = _finished(one), _finished(two + one)
    one += two
    return one, two + one


def _rotated(bits: Array, by: int) -> Array:
    return bits << by | bits >> 64 - by


def _finished(bits: Array) -> Array:
    bits = (bits ^ bits >> 33) * np.uint64(0xFF51AFD7ED558CCD)
    bits = (bits ^ bits >> 33) * np.uint64(0xC4CEB9FE1A85EC53)
    return bits ^ bits >> 33
