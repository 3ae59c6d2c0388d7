"""The flags of where features come from, other than --items. Each is an input, or a field of settings."""

import argparse
import math

from beam_pipeline.cli import flags as common

TABLES = ("item-table", "item-table-2")
FILES = ("item-files", "item-files-2")


def _share(text: str) -> float:
    percent = text.strip().endswith("%")
    try:
        share = float(text.strip().removesuffix("%")) / (100 if percent else 1)
    except ValueError:
        share = math.nan
    if not (0 < share < 1 or (percent and share == 1)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a share above 0 and up to 100%, such as 1% or 0.01")
    return share


def add_sources(items: argparse._ArgumentGroup, two_sides: bool = True) -> None:
    items.add_argument("--item-table", action="append", metavar="P", help="more features for the same ids")
    items.add_argument("--item-table-id-field", metavar="NAME", help="the id of those tables (default: --id-field)")
    items.add_argument(
        "--item-files", action="append", metavar="NAME=GLOB", help="each file, as a feature of the id that is its stem"
    )
    if two_sides:
        items.add_argument("--item-table-2", action="append", metavar="P", help="--item-table for the second side")
        items.add_argument("--item-table-2-id-field", help=argparse.SUPPRESS)
        items.add_argument("--item-files-2", action="append", metavar="NAME=GLOB", help="--item-files for that side")


def add_sample(group: argparse._ArgumentGroup, noun: str) -> None:
    group.add_argument("--sample", type=_share, metavar="N%", help=f"use about this share of the {noun}, for a trial")


def add_rows(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("label rows")
    group.add_argument("--inline", action="store_true", help="the rows hold texts in place of ids; there are no items")
    group.add_argument(
        "--keep-columns",
        type=common.names,
        action="extend",
        default=[],
        metavar="NAME:TYPE,...",
        help="further columns to store: float, int, or by default text",
    )
    group.add_argument("--row-numbers", action="store_true", help="store each row's number and file: row and source")
    add_sample(group, "rows")
