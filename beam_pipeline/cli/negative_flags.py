"""The flags of negatives. Each is a field of NegativeSettings, or an input."""

import argparse

INPUTS: tuple[str, ...] = ()


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("negatives")
    group.add_argument("--negatives", type=int, default=0, metavar="N", help="sampled pairs for each positive one")
