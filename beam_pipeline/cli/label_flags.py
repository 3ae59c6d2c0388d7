"""The flags of labels. Each is a field of LabelSettings, or an input."""

import argparse

from beam_pipeline.cli import flags as common

INPUTS = ("labels", "extra-labels", "val-labels", "test-labels")


def add_reading(group: argparse._ArgumentGroup) -> None:
    """Those that `plan` has too."""
    common.add_input(group, "labels", "rows of id, id, label; or of id, id for label 1", required=True)
    group.add_argument(
        "--label-columns", type=common.names, metavar="A,B,LABEL", help="names, or positions from 1 (default: 1,2,3)"
    )
    group.add_argument("--label-type", choices=("float", "int", "text"), default="float", help="(default: float)")


def add(labels: argparse._ArgumentGroup) -> None:
    add_reading(labels)
    labels.add_argument("--label-name", default="sim", metavar="NAME", help="the label's feature (default: sim)")
    common.add_input(labels, "extra-labels", "pairs added to every fold's train")
    common.add_input(labels, "val-labels", "a ready-made val: one fold, with --labels as train")
    common.add_input(labels, "test-labels", "pairs that form test, in input order; the label may be left out")
