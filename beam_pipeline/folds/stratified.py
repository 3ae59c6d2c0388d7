"""Folds of equal size and equal label distribution."""

import heapq

import numpy as np

from beam_pipeline.folds import hashing
from beam_pipeline.formats.strings import Array


def stratified(keys: Array, labels: Array, folds: int, seed: int) -> Array:
    """Each row's fold. Rows with one key stay together.

    Rows are dealt in order of label, each to the fold that has fewest so far. Every fold thus gets its share of any
    range of labels, so continuous labels need no bins.
    """
    distinct, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    lots = hashing.mix(distinct, seed) >> 1
    lowest = np.full(len(distinct), np.inf)
    np.minimum.at(lowest, group, labels)

    # Twins go first, largest groups first, so that the single rows can even out what they leave.
    of_group = np.full(len(distinct), -1)
    twins = np.flatnonzero(sizes > 1)
    twins = twins[np.lexsort((lots[twins], lowest[twins], -sizes[twins]))]
    of_group[twins] = _deal(of_group[twins], sizes[twins], lots[twins], folds)

    order = np.lexsort((lots[group], sizes[group] == 1, labels))
    found = np.empty(len(keys), np.int64)
    found[order] = _deal(of_group[group[order]], np.ones(len(keys), np.int64), lots[group[order]], folds)
    return found


def _deal(fixed: Array, weights: Array, lots: Array, folds: int) -> Array:
    """Gives each row whose fold is not `fixed` to the lightest fold; `lots` break ties."""
    loads, found = [0] * folds, fixed.copy()
    queue = [(0, 0, fold) for fold in range(folds)]
    for index, (fold, weight, lot) in enumerate(zip(fixed.data, weights.data, lots.data, strict=True)):
        if fold < 0:
            while queue[0][0] != loads[fold := queue[0][2]]:  # fixed rows have added to this fold
                heapq.heapreplace(queue, (loads[fold], queue[0][1], fold))
            found[index] = fold
            heapq.heapreplace(queue, (loads[fold] + weight, lot, fold))
        loads[fold] += weight
    return found
