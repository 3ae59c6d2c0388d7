"""The flags that say how pairs are divided."""

import argparse

from beam_pipeline.cli import flags as common
from beam_pipeline.folds.split import NAMES, Split


def add_sizes(group: argparse._ArgumentGroup) -> None:
    """Those that `plan` has too."""
    common.add_folds(group)
    group.add_argument(
        "--fold-size", type=int, metavar="N", help="rows in each val of shuffle (default: rows // folds)"
    )


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("folds", "`pairfold plan` compares the splits on your labels.")
    group.add_argument("--split-by", choices=NAMES, help="(default: hash)")
    add_sizes(group)


def split(flags: argparse.Namespace) -> Split:
    return Split.of(flags.split_by, flags.folds, flags.seed, flags.fold_size, flags.val_labels and "--val-labels")
