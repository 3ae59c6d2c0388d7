"""The flags of items. Each is a field of ItemSettings, or an input."""

import argparse

from beam_pipeline.cli import flags as common

INPUTS = ("items", "items-2")
_TYPES = ("float", "int", "text", "floats", "ints")


def _item_types(text: str) -> tuple[tuple[str, str], ...]:
    found = tuple((name.strip(), kind.strip()) for name, _, kind in (each.rpartition(":") for each in text.split(",")))
    if not all(name and kind in _TYPES for name, kind in found):
        raise argparse.ArgumentTypeError(f"{text!r} is not like price:float,tags:ints (the types: {', '.join(_TYPES)})")
    return found


def add(items: argparse._ArgumentGroup, two_sides: bool = True) -> None:
    common.add_input(items, "items", "TFRecords of tf.Example, CSV or TSV, JSON, Parquet, Arrow, .xlsx or .npz")
    items.add_argument("--id-field", default="id", metavar="NAME", help="a name, or a position from 1 (default: id)")
    if two_sides:
        about = "the second side, if it has its own ids; given alone, the first is just its id"
        common.add_input(items, "items-2", about)
        items.add_argument("--id-field-2", metavar="NAME", help="the same for --items-2 (default: --id-field)")
    items.add_argument("--item-columns", type=common.names, metavar="NAME,...", help="read only these, and the id")
    items.add_argument(
        "--item-types",
        type=_item_types,
        default=(),
        metavar="NAME:TYPE,...",
        help="float, int or text; floats or ints for a list in a cell",
    )
    items.add_argument(
        "--duplicate-items", choices=("first", "last"), help="which of two different items with one id counts"
    )
