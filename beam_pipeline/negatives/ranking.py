"""What the three sources of candidates have in common: cosine, BM25 and a run that was ranked elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from beam_pipeline.records import strings
from beam_pipeline.records.strings import Array


@dataclass(frozen=True)
class Ranking:
    """One list of candidates for each search, best first. List i is the rows from `bounds[i]` to `bounds[i + 1]`."""

    bounds: Array
    items: Array
    scores: Array
    ranks: Array  # from 1, among all of the query's candidates, those above the ceiling included
    above: Array  # for each list, how many candidates a search by score passed over for its ceiling
    complete: Array  # for each list, whether a deeper search would add nothing

    @classmethod
    def single(cls, items: Array, scores: Array, ranks: Array, above: int, complete: bool) -> "Ranking":
        return cls(np.array([0, len(items)]), items, scores, ranks, np.array([above]), np.array([complete]))

    @classmethod
    def joined(cls, parts: Sequence["Ranking"]) -> "Ranking":
        sizes = np.concatenate([part.bounds[1:] - part.bounds[:-1] for part in parts])
        columns = zip(
            *((part.items, part.scores, part.ranks, part.above, part.complete) for part in parts), strict=True
        )
        return cls(strings.bounds_of(sizes), *map(np.concatenate, columns))


class Ranker(Protocol):
    """Ranks items for queries. No answer depends on which other queries are in the same call."""

    def search(self, queries: Array, ceilings: Array, depth: int) -> Ranking:
        """For each of the rising `queries`, the start of its ranking of the items that score below its ceiling.

        A list has at most `depth` items. It may stop sooner without being complete, where the order is in doubt.
        """


def places(groups: Array) -> Array:
    """Each row's place, from 0, in its run of equal values."""
    rows = np.arange(len(groups))
    return rows - np.maximum.accumulate(np.where(np.diff(groups, prepend=groups[:1]) != 0, rows, 0))


def spans(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """The rows of many ranges end to end, as the number of each row's range and the row itself."""
    which = np.repeat(np.arange(len(sizes)), sizes)
    return which, np.arange(len(which)) + (starts - strings.bounds_of(sizes)[:-1])[which]
