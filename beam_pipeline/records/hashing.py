"""All randomness comes from a seed and an identity. docs/splits.md shows how to recompute a fold."""

import itertools

import mmh3
import numpy as np
import pyarrow.compute as pc

from beam_pipeline.records import murmur, quick_hash, strings
from beam_pipeline.records.strings import Array, Strings, concat

_LONG, _MANY = 96, 2000  # NumPy is the quicker for keys shorter than this, where so many have one length


def hash128(keys: Strings, seed: int) -> Array:
    """Row i is `mmh3.hash64(keys[i], seed, signed=False)`."""
    (data, bounds), found = strings.flat(keys), np.empty((len(keys), 2), np.uint64)
    sizes, rest = np.minimum(np.diff(bounds), _LONG), np.ones(len(keys), bool)
    for length in (common := np.flatnonzero(np.bincount(sizes)[:_LONG] >= _MANY).tolist()):
        rows = slice(None) if (sizes == length).all() else np.flatnonzero(sizes == length)
        found[rows], rest[rows] = murmur.of_ranges(data, bounds[:-1][rows], length, seed % 2**32), False
    if rest.any():
        others = (keys.filter(rest) if common else keys).to_numpy(zero_copy_only=False)
        digests = map(mmh3.mmh3_x64_128_digest, others, itertools.repeat(seed % 2**32))
        found[rest] = np.frombuffer(b"".join(digests), "<u8").reshape(-1, 2)
    return found


def hash64(keys: Strings, seed: int) -> Array:
    return np.ascontiguousarray(hash128(keys, seed)[:, 0])


def fold_of(keys: Strings, seed: int, folds: int) -> Array:
    return (hash64(keys, seed) % np.uint64(folds)).astype(np.int64)


def pair_keys(first: Strings, second: Strings, separate_ids: bool) -> Strings:
    """The two ids around a TAB. Within one id space the smaller comes first, so a reversed pair has its twin's key."""
    if not separate_ids:
        first, second = strings.swapped(first, second, pc.less(second, first))
    return concat(first, b"\t", second)


def sort_keys(seed: int, *identity: Strings) -> tuple[Array, Array]:
    """The 128 bits that records are sorted by, as (order, tie). Only records with one identity have the same."""
    sizes = np.stack([strings.sizes(column) for column in identity], axis=1).astype("<u4")
    order, tie = hash128(concat(strings.fixed(sizes), *identity), seed + 1).T.copy()
    return order, tie


def mix(values: Array, salt: int) -> Array:
    """SplitMix64, since NumPy does not promise that its generators keep their streams."""
    return quick_hash.mixed(values.astype(np.uint64) + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64))


def find(known: Array, values: Array) -> Array:
    """The position of each value in `known`, which is sorted, or -1."""
    if not len(known):
        return np.full(len(values), -1)
    at = np.searchsorted(known, values)
    return np.where(known.take(at, mode="clip") == values, at, -1)
