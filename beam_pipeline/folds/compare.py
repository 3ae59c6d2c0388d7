"""Every split of one set of pairs, side by side."""

from typing import Any

import numpy as np

from beam_pipeline.errors import DataError
from beam_pipeline.folds import leakage, parts
from beam_pipeline.folds.assign import assign_folds
from beam_pipeline.folds.pairs import Pairs
from beam_pipeline.folds.split import NAMES, Split
from beam_pipeline.formats.strings import Array

WHEN = {
    "hash": "The default: a pair keeps its fold when rows are added or reordered.",
    "stratified": "For small or skewed sets: equal folds with equal labels.",
    "first-id": "For retrieval: no query is in both train and val.",
    "item": "For a test set of unseen items. Cut pairs are left out, so its scores compare with no other split's.",
    "shuffle": "To reproduce the folds of a script that shuffles the rows and slices them.",
    "none": "For a final fit on every row.",
}


def compare_splits(pairs: Pairs, folds: int, seed: int, fold_size: int | None) -> list[dict[str, Any]]:
    """For each split, its folds' sizes, mean labels and leakage; or the `error` that a build would end with."""
    found: list[dict[str, Any]] = []
    for by in NAMES:
        split = Split(by, 1 if by == "none" else folds, seed, fold_size if by == "shuffle" else None)
        try:
            found.append({"split_by": by, "when": WHEN[by], "folds": _folds(pairs, split)})
        except DataError as error:
            found.append({"split_by": by, "when": WHEN[by], "error": str(error)})
    return found


def _folds(pairs: Pairs, split: Split) -> list[dict[str, Any]]:
    assigned = assign_folds(pairs, split).parts
    tally = leakage.count_leakage(pairs.first, pairs.node(pairs.second), assigned, split.folds)
    folds = []
    for index, name in enumerate(split.names(len(assigned))):
        roles = parts.split_in(assigned, index)
        sizes = dict(zip(parts.SPLITS, np.bincount(roles, minlength=3).tolist(), strict=True))
        means = {
            role: _mean(pairs.labels[roles == at]) for at, role in enumerate(sizes) if sizes[role] and pairs.numeric
        }
        folds.append(
            {"name": name, **sizes, "mean_label": means, "leakage": leakage.figures(tally, index, sizes["val"])}
        )
    return folds


def _mean(labels: Array) -> float:
    return round(float(labels.mean()), 6)
