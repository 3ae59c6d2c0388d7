"""How many held-out pairs share an item, both items, or the pair itself with training.

A pair is seen from each of its two ends. `count_ends` needs all the ends of an item together, and `count_both` all the
leaking ends of a row, so either can work on one bucket at a time.
"""

from collections import Counter
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from beam_pipeline.folds import hashing, parts
from beam_pipeline.formats.strings import Array, sorting

TEST = -2  # in place of a fold: `test`, against every row that trains in some fold
Tally: TypeAlias = Counter[tuple[int, str]]


def ends_of(first: Array, second: Array, part: Array, row: Array) -> pa.Table:
    """Two rows for each pair. `key` is the item at this end; items and rows are any integers that tell them apart."""
    item, other = np.concatenate([first, second]), np.concatenate([second, first])
    leading = np.concatenate([first <= second, first > second])
    part = np.tile(part, 2).astype(np.int32)
    return pa.table({"key": item, "other": other, "leading": leading, "part": part, "row": np.tile(row, 2)})


def _codes(things: Array) -> Array:
    return pa.array(things).dictionary_encode().indices.to_numpy().astype(np.int64)


def _repeated(hashes: Array) -> Array:
    """The places of the hashes that occur more than once."""
    order = sorting(hashes)
    same = np.diff(hashes[order]) == 0
    return order[np.r_[same, False] | np.r_[False, same]] if len(order) else order


def _trained(things: Array, part: Array, folds: int) -> tuple[Array, Array]:
    """Each row's fold (or TEST) if it is held out and its thing also trains there; the second result says where."""
    code = _codes(things)
    one, other = parts.held_out(part)
    trains = (part != parts.TEST) & ((one >= 0).astype(np.int8) + (other >= 0) < folds)
    total = np.bincount(code, trains)[code]
    fold = np.where(part == parts.TEST, TEST, parts.validated_in(part))
    # A thing trains in a fold unless every training row that has it is held out of that fold.
    cut = other >= 0
    cells = np.concatenate([code * (folds + 1) + one + 1, code[cut] * (folds + 1) + other[cut] + 1])
    cell = cells if cells.max(initial=0) < 8 * len(cells) else _codes(cells)
    held = np.bincount(cell, np.concatenate([trains, trains[cut]]))[cell[: len(code)]]
    return fold, (fold != -1) & (total > np.where(fold >= 0, held, 0))


def _tally(fold: Array, name: str) -> Tally:
    return Counter({(index + TEST, name): count for index, count in enumerate(np.bincount(fold - TEST).tolist())})


def count_ends(ends: pa.Table, folds: int) -> tuple[Tally, pa.Table]:
    """The counts that one bucket of items settles, and its leaking ends keyed by row."""
    item, other, part = (ends[name].to_numpy() for name in ("key", "other", "part"))
    leading = np.flatnonzero(ends["leading"].to_numpy())
    fold, leaks = _trained(item, part, folds)
    pair = hashing.mix(item[leading], 1) + hashing.mix(other[leading], 2)
    twins = _repeated(pair)
    pair_fold, repeated = _trained(pair[twins], part[leading[twins]], folds)
    tally = _tally(fold[leaks], "ends") + _tally(pair_fold[repeated], "same_pair")
    return tally, pa.table({"key": hashing.mix(ends["row"].to_numpy()[leaks], 0), "fold": fold[leaks].astype(np.int16)})


def count_both(leaking: pa.Table) -> Tally:
    return _tally(leaking["fold"].to_numpy()[_repeated(leaking["key"].to_numpy())[::2]], "share_both_items")


def count_leakage(first: Array, second: Array, part: Array, folds: int) -> Tally:
    """Both steps at once, for pairs that fit in memory."""
    tally, leaking = count_ends(ends_of(first, second, part, np.arange(len(part))), folds)
    return tally + count_both(leaking)


def figures(tally: Tally, fold: int, size: int) -> dict[str, int]:
    """The manifest's entry for a fold, or for TEST."""
    both = tally[fold, "share_both_items"]
    return {
        "test" if fold == TEST else "val": size,
        "share_an_item": tally[fold, "ends"] - both,
        "share_both_items": both,
        "same_pair": tally[fold, "same_pair"],
    }
