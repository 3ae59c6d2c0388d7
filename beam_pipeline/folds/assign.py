"""Every row's part, under any split, with all the pairs at hand."""

import random
from dataclasses import dataclass, field

import numpy as np

from beam_pipeline.errors import DataError
from beam_pipeline.folds import hashing, parts
from beam_pipeline.folds.pairs import Pairs
from beam_pipeline.folds.partition import divide_items
from beam_pipeline.folds.parts import Role
from beam_pipeline.folds.split import MAX_GATHERED, Split, with_roles
from beam_pipeline.folds.stratified import stratified
from beam_pipeline.formats.strings import Array


@dataclass(frozen=True)
class Assignment:
    parts: Array
    item_folds: Array | None = None  # under `item`: each node's fold, or -1
    positions: list[Array] = field(default_factory=list)  # by fold: each row's place in its file, as the script has it


def check_limit(rows: int) -> None:
    if rows > MAX_GATHERED:
        raise DataError(
            f"{rows:,} pairs are more than the {MAX_GATHERED:,} that one worker takes for --negatives and for the "
            "splits stratified, item and shuffle. Use --split-by hash or first-id, which have no limit."
        )


def assign_folds(pairs: Pairs, split: Split, script_order: bool = False) -> Assignment:
    main = pairs.main
    split.check(len(main))
    if split.streams:
        first, second = pairs.ids.take(pairs.first), pairs.ids.take(pairs.second)
        return Assignment(split.by_ids(first, second, pairs.roles, pairs.separate_ids))
    if split.by == "item":
        return _by_item(pairs, split)
    if split.by == "shuffle":
        return _by_shuffle(pairs, split, script_order)
    folds = np.zeros(len(pairs.roles), np.int64)
    keys = pairs.key(pairs.first[main], pairs.second[main])
    folds[main] = stratified(keys, pairs.labels[main], split.folds, split.seed)
    return Assignment(with_roles(parts.fold(folds), pairs.roles))


def _by_item(pairs: Pairs, split: Split) -> Assignment:
    main, second = pairs.main, pairs.node(pairs.second)
    item_folds = np.full(len(pairs.ids) * 2, -1)
    # Items that no pair uses can still be drawn as negatives, so they need a fold too.
    item_folds[pairs.node(pairs.pool)] = hashing.fold_of(pairs.ids.take(pairs.pool), split.seed, split.folds)
    labels = pairs.labels[main] * pairs.numeric
    nodes, folds = divide_items(pairs.first[main], second[main], labels, split.folds, split.seed)
    item_folds[nodes] = folds

    one, other = item_folds[pairs.first], item_folds[second]
    one, other = np.where(one < 0, other, one), np.where(other < 0, one, other)
    found = np.where((one == other) & (pairs.roles == Role.MAIN), parts.fold(one), parts.cut(one, other))
    return Assignment(np.select([pairs.roles == Role.TEST, one < 0], [parts.TEST, parts.TRAIN], found), item_folds)


def _by_shuffle(pairs: Pairs, split: Split, script_order: bool) -> Assignment:
    rng, rows = random.Random(split.seed), pairs.main.tolist()
    rng.shuffle(rows)
    size, extra = split.size(len(rows)), np.flatnonzero(pairs.roles == Role.EXTRA).tolist()
    found, positions = with_roles(parts.TRAIN, pairs.roles), []
    for index in range(split.folds):
        start, stop = index * size, (index + 1) * size
        found[rows[start:stop]] = parts.fold(index)
        if script_order:
            train = rows[:start] + rows[stop:] + extra
            rng.shuffle(train)
            positions.append(np.zeros(len(found), np.uint32))
            for file in (rows[start:stop], train):
                positions[-1][file] = np.arange(len(file))
    return Assignment(found, positions=positions)
