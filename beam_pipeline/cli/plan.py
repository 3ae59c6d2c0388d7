"""`pairfold plan`."""

import argparse
import json
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.cli import flags as common
from beam_pipeline.cli import label_flags, split_flags
from beam_pipeline.cli.terminal import printable, table
from beam_pipeline.errors import DataError
from beam_pipeline.folds.split import Split
from beam_pipeline.formats.rows import Rows


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "plan",
        help="compare the splits, from the labels alone",
        description="Compare the sizes, label balance and leakage of every split, from the labels alone.",
        epilog="example:\n  pairfold plan --labels labels.tsv --folds 5",
    )
    label_flags.add_reading(parser.add_argument_group("labels"))
    parser.add_argument("--separate-ids", action="store_true", help="each side has its own ids, as with --items-2")
    split_flags.add_sizes(parser.add_argument_group("folds"))
    parser.add_argument("--json", action="store_true", help="print every fold's figures as JSON")
    common.add_text(parser, ["labels"])
    parser.set_defaults(command=_command)


def _read(flags: argparse.Namespace) -> tuple[pa.Table, int]:
    """The usable rows, and how many are not."""
    from beam_pipeline.folds.assign import check_limit
    from beam_pipeline.formats.labels import LabelSpec, read_labels, suggests_two_tables, survey_labels

    spec = LabelSpec(
        "--labels", common.text_options(flags, ["labels"])["labels"], flags.label_columns, flags.label_type
    )
    sources = [survey_labels(file, spec, file.size + 1) for file in storage.match(flags.labels)]
    for source in sources:
        warnings = list(source.warnings)
        if not flags.separate_ids and suggests_two_tables(source.names):
            warnings.append(
                f"the columns of {source.file.path} sound like ids of two tables. If so, pass --separate-ids."
            )
        for warning in warnings:
            print(f"warning: {printable(warning)}", file=sys.stderr)

    def batches() -> Iterator[Rows]:
        return (rows for source in sources for span in source.spans for rows in read_labels(source, span))

    usable = rejected = 0
    for rows in batches():  # counted first, so that too many are refused without being held
        usable, rejected = usable + len(rows.table), rejected + len(rows.rejected)
        check_limit(usable)
    if not usable:
        raise DataError(f"there are no usable label rows in the input; {rejected:,} were rejected.")
    return pa.concat_tables(rows.table for rows in batches()).append_column(
        "role", [np.zeros(usable, np.int8)]
    ), rejected


def _command(flags: argparse.Namespace) -> int:
    from beam_pipeline.folds.compare import compare_splits
    from beam_pipeline.folds.pairs import Pairs

    split = Split.of("shuffle", flags.folds, flags.seed, flags.fold_size)
    rows, rejected = _read(flags)
    Split("hash", split.folds).check(len(rows))
    found = Pairs.of(rows, flags.separate_ids)
    plan = {
        "pairs": len(rows),
        "items": len(np.union1d(found.first, found.node(found.second))),
        "rejected": rejected,
        "mean_label": round(float(found.labels.mean()), 6) if found.numeric else None,
        "splits": compare_splits(found, split.folds, split.seed, split.fold_size),
    }
    print(json.dumps(plan, indent=1) if flags.json else printable(_as_text(plan, split.folds)))
    return 0


def _range(values: list[float], form: str) -> str:
    ends = dict.fromkeys(format(end(values), form) for end in (min, max)) if values else ["-"]
    return " to ".join(ends)


def _row(split: dict[str, Any], pairs: int) -> list[str]:
    if "error" in split:
        return [split["split_by"], *["-"] * 8]
    folds = split["folds"]
    val = sum(fold["val"] for fold in folds)
    means = ([fold["mean_label"][name] for fold in folds if name in fold["mean_label"]] for name in ("val", "mixed"))
    leaks = (
        sum(fold["leakage"][name] for fold in folds) for name in ("share_an_item", "share_both_items", "same_pair")
    )
    return [
        split["split_by"],
        *(_range([fold[name] for fold in folds], ",") for name in ("train", "val")),
        f"{val / pairs:.0%}",
        *(_range(each, ".3f") for each in means),
        *(f"{each / val:.1%}" if val else "-" for each in leaks),
    ]


def _as_text(plan: dict[str, Any], folds: int) -> str:
    about = f"{plan['pairs']:,} pairs of {plan['items']:,} items, in {folds} folds."
    if plan["mean_label"] is not None:
        about += f" Mean label: {plan['mean_label']:.3f}."
    if plan["rejected"]:
        about += f" Left out: {plan['rejected']:,} rows that a build would reject."
    head = [
        "split",
        "train",
        "val",
        "validated",
        "val label",
        "mixed label",
        "share an item",
        "share both",
        "same pair",
    ]
    notes = [f"{split['split_by']:<11} {split.get('error', split['when'])}" for split in plan["splits"]]
    legend = "The last three columns are leakage: the share of val pairs that have this in common with train."
    rows = [_row(split, plan["pairs"]) for split in plan["splits"]]
    return "\n".join([about, "", table([head, *rows]), "", legend, "", *notes])
