"""Finding the clusters that matches chain into. One worker holds the matched things, and their matches stream past."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_pipeline.engine.batching import BATCH, batched
from beam_pipeline.errors import DataError
from beam_pipeline.job.counts import Counts
from beam_pipeline.negatives.labelled import AVOIDED, COPY, MATCH
from beam_pipeline.pairs.graph import components
from beam_pipeline.pairs.matches import Chains, is_network
from beam_pipeline.records.hash_set import find_many
from beam_pipeline.records.strings import Array

MAX_CHAINED = 50_000_000  # things. benchmarks/mining.py measures what they take
_MATCHES_AT_ONCE = 4 * BATCH  # bytes
_THINGS_AT_ONCE = BATCH // 16


@dataclass
class Named(Counts):
    items: int = 0  # that any label row names
    chained: int = 0  # things that are in a match, or have copies

    def check(self) -> None:
        if self.chained > MAX_CHAINED:
            raise DataError(
                f"the positives name {self.chained:,} different items, and one worker follows the chains of matches "
                f"among at most {MAX_CHAINED:,}. Pass --chains no if a match of a match may be a negative, or give "
                "fewer rows."
            )


class Chained(NamedTuple):
    """What the summary says of the clusters."""

    labelled: int = 0  # how many items the label rows name
    largest: int = 0  # how many of them the largest component of positives and copies holds
    network: bool = False  # whether that component is too large to be one thing


def graph_of(ends: pa.Table) -> tuple[Named, pa.Table, pa.Table]:
    """From all the ends of some things to those that may chain, with their numbers of named `items`, and matches."""
    keys, others, kinds = (ends[name].to_numpy() for name in ("key", "other", "kind"))
    copied = keys[kinds == COPY][np.unique(others[kinds == COPY], return_index=True)[1]]
    chained = _distinct(keys[(kinds == MATCH) | (kinds == COPY)])
    items = np.bincount(np.searchsorted(chained, copied), minlength=len(chained)).clip(1).astype(np.int8)
    named = Named(len(_distinct(keys[kinds != AVOIDED])) + int(items.sum()) - len(chained), len(chained))
    matches = ends.select(["key", "other"]).filter((kinds == MATCH) & (keys < others))
    return named, pa.table({"key": chained, "items": items}), matches


def _distinct(hashes: Array) -> Array:
    hashes = np.sort(hashes)
    return hashes[np.r_[True, hashes[1:] != hashes[:-1]]] if len(hashes) else hashes


def chain(
    things: Iterable[pa.Table], matches: Iterable[pa.Table], labelled: int, chains: Chains | None
) -> tuple[Chained, Iterator[pa.Table]]:
    """The `cluster` of each `key` that is not its own cluster, from what `graph_of` gave for ranges of the hashes."""
    listed = sorted(things, key=lambda each: each["key"][0].as_py())
    if not listed:
        return Chained(labelled, min(labelled, 1)), iter(())
    keys, items = (np.concatenate([each[name].to_numpy() for each in listed]) for name in ("key", "items"))
    del listed
    roots = np.arange(len(keys), dtype=np.int32)
    for table in batched(matches, _MATCHES_AT_ONCE):
        ends = np.stack([roots[find_many(keys, table[name].to_numpy())] for name in ("key", "other")])
        touched, codes = np.unique(ends.compress(ends[0] != ends[1], axis=1), return_inverse=True)
        roots[touched] = touched[components(len(touched), *codes.reshape(2, -1))]
        for some in _stretches(len(roots)):
            roots[some] = roots[roots[some]]
    sizes = np.zeros(len(keys), np.int32)
    for some in _stretches(len(roots)):
        np.add.at(sizes, roots[some], items[some].astype(np.int32))
    found = Chained(labelled, int(sizes.max()), is_network(int(sizes.max()), labelled))
    return found, _clusters(keys, roots, int(sizes.argmax()) if found.network and chains is None else -1)


def _stretches(size: int) -> Iterator[slice]:
    return (slice(start, start + _THINGS_AT_ONCE) for start in range(0, size, _THINGS_AT_ONCE))


def _clusters(keys: Array, roots: Array, unchained: int) -> Iterator[pa.Table]:
    for some in _stretches(len(keys)):
        clusters = keys[roots[some]]
        listed = (clusters != keys[some]) & (roots[some] != unchained)
        if listed.any():
            yield pa.table({"key": keys[some][listed], "cluster": clusters[listed]})
