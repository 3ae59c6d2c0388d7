"""A part is the set of records that play the same role in every fold. Each is named by one integer."""

import enum
from typing import TypeVar

import numpy as np

from beam_pipeline.formats.strings import Array

_Ints = TypeVar("_Ints", int, Array)
_BITS, _MASK = 12, 0xFFF
SPLITS = ("train", "val", "mixed")


class Role(enum.IntEnum):
    """Where a row came from."""

    MAIN = 0
    EXTRA = 1
    VAL = 2
    TEST = 3
    DRAWN = 4  # a sampled negative


_FOLD, _CUT, _TRAIN, _TEST, _COPY = range(5)
TRAIN = _TRAIN << 2 * _BITS  # trains in every fold
TEST = _TEST << 2 * _BITS


def fold(index: _Ints) -> _Ints:
    """Validates in this fold and trains in the others."""
    return index << _BITS | index


def cut(one: Array, other: Array) -> Array:
    """Is `mixed` in these two folds, which may be the same, and trains in the others."""
    return _CUT << 2 * _BITS | np.minimum(one, other) << _BITS | np.maximum(one, other)


def copy(index: int, split: _Ints) -> _Ints:
    """A file of `--layout copies`: a fold, and a position in SPLITS."""
    return _COPY << 2 * _BITS | index << _BITS | split


def is_copy(part: int) -> bool:
    return part >> 2 * _BITS == _COPY


def held_out(parts: Array) -> tuple[Array, Array]:
    """The one or two folds whose training each part stays out of; -1 where there is none. `test` has none."""
    kind, one, other = parts >> 2 * _BITS, parts >> _BITS & _MASK, parts & _MASK
    return np.where(kind <= _CUT, one, -1), np.where((kind == _CUT) & (one != other), other, -1)


def validated_in(parts: Array) -> Array:
    """The fold whose `val` each part is, or -1."""
    return np.where(parts >> 2 * _BITS == _FOLD, parts & _MASK, -1)


def split_in(parts: Array, index: int) -> Array:
    """Each part's position in SPLITS for this fold, or -1 for `test`."""
    one, other = held_out(parts)
    held = (one == index) | (other == index)
    return np.select([parts == TEST, validated_in(parts) == index, held], [-1, 1, 2], 0)


def name(part: int, fold_names: list[str]) -> str:
    kind, one, other = part >> 2 * _BITS, part >> _BITS & _MASK, part & _MASK
    if kind == _COPY:
        return f"{fold_names[one]}/{SPLITS[other]}"
    return (f"fold-{one}", f"cut-{one}-{other}", "train", "test")[kind]
