"""`pairfold pairs`."""

import argparse
from typing import Any

from beam_pipeline.cli import flags as common
from beam_pipeline.errors import UsageError
from beam_pipeline.folds.split import NAMES, Split

ROLES = ("items", "items-2", "labels", "extra-labels", "val-labels", "test-labels")
_EXAMPLES = """P is a path, a glob or a URL, and its flag may be repeated.

examples:
  pairfold pairs --items items.tfrecord --labels labels.tsv --output out/pairs
  pairfold pairs --items queries.jsonl --items-2 corpus.jsonl --id-field _id --labels qrels.tsv \\
      --split-by first-id --negatives 4 --output out/retrieval"""


def _item_types(text: str) -> tuple[tuple[str, str], ...]:
    found = tuple((name.strip(), kind.strip()) for name, _, kind in (each.rpartition(":") for each in text.split(",")))
    if not all(name and kind in ("float", "int", "text") for name, kind in found):
        raise argparse.ArgumentTypeError(f"{text!r} is not like price:float,year:int (the types: float, int, text)")
    return found


def add_label_flags(group: Any) -> None:
    common.add_input(group, "labels", "rows of id, id, label; or of id, id for label 1", required=True)
    group.add_argument(
        "--label-columns", type=common.names, metavar="A,B,LABEL", help="names, or positions from 1 (default: 1,2,3)"
    )
    group.add_argument("--label-type", choices=("float", "int", "text"), default="float", help="(default: float)")


def add_fold_flags(group: Any) -> None:
    common.add_folds(group)
    group.add_argument(
        "--fold-size", type=int, metavar="N", help="rows in each val of shuffle (default: rows // folds)"
    )


def add(commands: Any) -> None:
    about = "join items with labelled pairs of their ids, and fold them"
    parser = commands.add_parser("pairs", help=about, description=about.capitalize() + ".", epilog=_EXAMPLES)
    items = parser.add_argument_group("items")
    common.add_input(items, "items", "TFRecords of tf.Example, CSV or TSV, JSON Lines, or Parquet")
    common.add_input(items, "items-2", "the second side, if it has its own ids; given alone, the first is just its id")
    items.add_argument("--id-field", default="id", metavar="NAME", help="a name, or a position from 1 (default: id)")
    items.add_argument("--id-field-2", metavar="NAME", help="the same for --items-2 (default: --id-field)")
    items.add_argument(
        "--item-types", type=_item_types, default=(), metavar="NAME:TYPE,...", help="float or int for CSV columns"
    )
    items.add_argument(
        "--duplicate-items", choices=("first", "last"), help="which of two different items with one id counts"
    )
    labels = parser.add_argument_group("labels")
    add_label_flags(labels)
    labels.add_argument("--label-name", default="sim", metavar="NAME", help="the label's feature (default: sim)")
    common.add_input(labels, "extra-labels", "pairs added to every fold's train")
    common.add_input(labels, "val-labels", "a ready-made val: one fold, with --labels as train")
    common.add_input(labels, "test-labels", "pairs that form test, in input order; the label may be left out")
    labels.add_argument("--negatives", type=int, default=0, metavar="N", help="sampled pairs for each positive one")
    folds = parser.add_argument_group("folds", "`pairfold plan` compares the splits on your labels.")
    folds.add_argument("--split-by", choices=NAMES, help="(default: hash)")
    add_fold_flags(folds)
    common.add_output(parser).add_argument(
        "--layout", choices=("parts", "copies"), default="parts", help="copies writes real files for each fold"
    )
    common.add_text(parser, ROLES)
    parser.set_defaults(command=_command)


def _settings(flags: argparse.Namespace) -> Any:
    from beam_pipeline.recipes.pairs import PairsRecipe

    split = Split.of(flags.split_by, flags.folds, flags.seed, flags.fold_size, flags.val_labels and "--val-labels")
    if flags.negatives and split.by == "shuffle" and flags.layout == "copies":
        raise UsageError("shuffle with --layout copies keeps a script's order, which has no --negatives. Drop one.")
    same = ("id_field", "id_field_2", "item_types", "duplicate_items", "label_columns", "label_name", "label_type")
    return PairsRecipe(
        common.patterns(flags, ROLES),
        split,
        common.text_options(flags, ROLES),
        negatives=flags.negatives,
        **{name: getattr(flags, name) for name in same},
    )


def _command(flags: argparse.Namespace) -> int:
    from beam_pipeline.cli.building import build

    return build(flags, _settings)
