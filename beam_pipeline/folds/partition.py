"""Dividing items among folds so that few pairs are cut.

METIS cuts the graph into more clusters than there are folds, since one cluster a fold gives folds with very different
labels. The clusters are then dealt to folds. Several cluster counts and seeds are tried, and the best result is kept.
"""

import contextlib
import ctypes
import os
import random
from collections.abc import Iterator
from importlib import metadata

import numpy as np

from beam_pipeline.errors import DataError
from beam_pipeline.formats import strings
from beam_pipeline.formats.strings import Array

_CLUSTERS_A_FOLD = (4, 2, 8, 1)
_SEEDS = 3
_ONE_SEED_ABOVE = 500_000  # pairs
_SWAPS = 1500
_LABEL_STEPS = 1000  # labels become integers, so that sums do not depend on the processor
# Unevenness is free up to these: a val size as a share of their mean, and mean labels as a share of the labels' range.
_SIZE_SLACK, _LABEL_SLACK = 0.06, 0.04


def version() -> str:
    return f"pymetis {metadata.version('pymetis')}"


def divide_items(first: Array, second: Array, labels: Array, folds: int, seed: int) -> tuple[Array, Array]:
    """The distinct nodes of these pairs, sorted, and the fold of each."""
    nodes, ends = np.unique(np.concatenate([first, second]), return_inverse=True)
    first, second = ends[: len(first)], ends[len(first) :]
    steps = np.rint((labels - labels.min()) / (np.ptp(labels) or 1) * _LABEL_STEPS)
    best: tuple[float, Array] | None = None
    for attempt, clusters in enumerate(_clusterings(first, second, len(nodes), folds, seed)):
        count = int(clusters.max()) + 1
        cell = clusters[first] * count + clusters[second]
        sums = [np.bincount(cell, weights, count * count).reshape(count, count) for weights in (None, steps)]
        score, dealt = _deal(np.stack(sums).astype(np.int64), folds, random.Random(seed + attempt))
        if best is None or score > best[0]:
            best = score, dealt[clusters]
    of_node = best[1] if best else np.zeros(len(nodes), np.int64)
    inside = of_node[first] == of_node[second]
    if (filled := len(np.unique(of_node[first][inside]))) < folds:
        raise DataError(
            f"--split-by item cannot make {folds} folds: these {len(first):,} pairs of {len(nodes):,} items are so "
            f"connected that only {filled} got a pair to validate. Use fewer folds, or --split-by first-id or hash."
        )
    return nodes, of_node


def _clusterings(first: Array, second: Array, nodes: int, folds: int, seed: int) -> Iterator[Array]:
    import pymetis

    apart = first != second
    arcs = np.concatenate([first[apart] * nodes + second[apart], second[apart] * nodes + first[apart]])
    arcs, weights = np.unique(arcs, return_counts=True)
    graph = pymetis.CSRAdjacency(strings.bounds_of(np.bincount(arcs // nodes, minlength=nodes)), arcs % nodes)
    degrees = np.bincount(np.concatenate([first, second]))
    for count in (folds * each for each in _CLUSTERS_A_FOLD if folds * each <= nodes):
        for attempt in range(1 if len(first) > _ONE_SEED_ABOVE else _SEEDS):
            options = pymetis.Options(seed=(seed + attempt) % 2**31)
            with _muted():
                found = pymetis.part_graph(
                    count,
                    graph,
                    vweights=degrees,
                    eweights=weights if len(arcs) else None,
                    recursive=nodes < 30 * count,  # the other method leaves parts of a small graph empty
                    options=options,
                )
            yield np.asarray(found.vertex_part, np.int64)


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    """METIS prints its complaints about a lopsided graph to standard output, where our results go."""
    saved = os.dup(1)
    try:
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), 1)
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


def _deal(sums: Array, folds: int, rng: random.Random) -> tuple[float, Array]:
    """The score and the fold of each cluster. `sums` holds pair counts, then label sums, between every two clusters."""
    count, total = sums.shape[1], int(sums[0].sum())
    own = sums.diagonal(axis1=1, axis2=2)
    turn, place = np.divmod(np.arange(count), folds)
    dealt = np.empty(count, np.int64)
    dealt[np.argsort(own[1] / np.maximum(own[0], 1), kind="stable")] = np.where(turn % 2, folds - 1 - place, place)

    def inside(fold: int) -> list[int]:
        members = np.flatnonzero(dealt == fold)
        return sums[:, members[:, None], members].sum(axis=(1, 2)).tolist()

    tallies = [inside(fold) for fold in range(folds)]
    score = _score(tallies, total)
    for _ in range(min(_SWAPS, 4 * count * count)):
        one, other = int(rng.random() * count), int(rng.random() * count)
        here, there = int(dealt[one]), int(dealt[other])
        if here == there:
            continue
        dealt[one], dealt[other] = there, here if rng.random() < 0.8 else there
        changed = list(tallies)
        changed[here], changed[there] = inside(here), inside(there)
        if (new := _score(changed, total)) > score:
            score, tallies = new, changed
        else:
            dealt[one], dealt[other] = here, there
    return score, dealt


def _score(tallies: list[list[int]], total: int) -> float:
    """The share of pairs validated, less what unevenness costs."""
    sizes = [size for size, _ in tallies]
    if empty := sizes.count(0):
        return -1e6 * empty
    mean = sum(sizes) / len(sizes)
    labels = [label / size / _LABEL_STEPS for size, label in tallies]
    uneven, apart = max(max(sizes) - mean, mean - min(sizes)) / mean, max(labels) - min(labels)
    beyond = max(uneven - _SIZE_SLACK, 0) + 2 * max(apart - _LABEL_SLACK, 0)
    return sum(sizes) / total - beyond - 0.02 * (uneven + apart)
