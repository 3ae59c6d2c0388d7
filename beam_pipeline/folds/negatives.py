"""Sampled pairs with label 0, each in the same part as the positive row that it was drawn for."""

import numpy as np

from beam_pipeline.folds import hashing, parts
from beam_pipeline.folds.assign import Assignment, check_limit
from beam_pipeline.folds.pairs import Pairs
from beam_pipeline.folds.split import Split
from beam_pipeline.formats import strings
from beam_pipeline.formats.strings import Array

_ROUNDS = 12  # of blind draws, before the rows still short look through every candidate


def draw_negatives(pairs: Pairs, assignment: Assignment, split: Split, count: int) -> tuple[Array, Array, int]:
    """For each drawn pair, its positive row and its second id; and how many could not be drawn."""
    rows = pairs.main[pairs.labels[pairs.main] > 0]
    check_limit(len(pairs.roles) + len(rows) * count)
    rows = np.repeat(rows[np.lexsort((assignment.parts[rows], pairs.second[rows], pairs.first[rows]))], count)
    draws = _Draws(pairs, assignment, split, rows)
    for turn in range(_ROUNDS * (split.folds if split.by == "hash" else 1)):
        draws.guess(turn)
    draws.search()
    drawn = draws.second >= 0
    return rows[drawn], draws.second[drawn], int((~drawn).sum())


class _Draws:
    """One slot for each negative wanted."""

    def __init__(self, pairs: Pairs, assignment: Assignment, split: Split, rows: Array) -> None:
        self._pairs, self._split = pairs, split
        self._first, self._part = pairs.first[rows], assignment.parts[rows]
        self._lots = hashing.mix(np.arange(len(rows)), split.seed)
        self.second = np.full(len(rows), -1)
        self._taken = np.unique([pairs.key(pairs.first, pairs.second), pairs.key(pairs.second, pairs.first)])

        # Under `item`, a negative's second item comes from the fold of the one that it replaces.
        folds = np.zeros(len(pairs.ids) * 2, np.int64) if assignment.item_folds is None else assignment.item_folds
        of_pool = folds[pairs.node(pairs.pool)]
        self._pool = pairs.pool[np.argsort(of_pool, kind="stable")]
        bounds = strings.bounds_of(np.bincount(of_pool, minlength=split.folds))
        wanted = folds[pairs.node(pairs.second[rows])]
        self._start, self._size = bounds[wanted], np.diff(bounds)[wanted]

    def _allowed(self, slots: Array, second: Array) -> Array:
        first, pairs = self._first[slots], self._pairs
        keys = pairs.key(first, second)
        allowed = self._taken.take(np.searchsorted(self._taken, keys), mode="clip") != keys
        allowed &= first != pairs.node(second)
        if self._split.by == "hash":
            folds = hashing.fold_of(pairs.hashed(first, second), self._split.seed, self._split.folds)
            allowed &= parts.fold(folds) == self._part[slots]
        return allowed

    def _accept(self, slots: Array, second: Array) -> None:
        keys, once = np.unique(self._pairs.key(self._first[slots], second), return_index=True)
        self.second[slots[once]] = second[once]
        self._taken = np.insert(self._taken, np.searchsorted(self._taken, keys), keys)

    def guess(self, turn: int) -> None:
        slots = np.flatnonzero(self.second < 0)
        if len(slots):
            offsets = hashing.mix(self._lots[slots], turn) % self._size[slots].astype(np.uint64)
            second = self._pool[self._start[slots] + offsets.astype(np.int64)]
            allowed = self._allowed(slots, second)
            self._accept(slots[allowed], second[allowed])

    def search(self) -> None:
        """Fills what guessing left, so that a row is short only if no valid negative remains."""
        slots = np.flatnonzero(self.second < 0)
        needs = np.stack([self._first[slots], self._part[slots], self._start[slots]], axis=1)
        group = np.unique(needs, axis=0, return_inverse=True)[1].reshape(-1)
        order = np.argsort(group, kind="stable")
        for _, start, stop in strings.runs(group[order]):
            alike = slots[order[start:stop]]
            slot = alike[0]
            second = self._pool[self._start[slot] :][: self._size[slot]]
            second = second[self._allowed(np.full(len(second), slot), second)]
            second = second[np.argsort(hashing.mix(second, int(self._lots[slot])))][: len(alike)]
            self._accept(alike[: len(second)], second)
