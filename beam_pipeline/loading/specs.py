"""`Dense` and `Raw`: how a caller wants a feature parsed."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from beam_pipeline.errors import UsageError


@dataclass(frozen=True)
class Dense:
    """A feature stored as an int64, float or bytes list, given as an array of `shape`.

    Args:
        dtype: an integer type, "float32", "float64" or "bytes".
        shape: that of one record. A first size of None varies: it is padded, and `NAME_length` is added.
        default: what fills a record that lacks the feature, which is otherwise an error. It also pads.
    """

    dtype: str
    shape: tuple[int | None, ...] = ()
    default: int | float | bytes | str | None = None

    def __post_init__(self) -> None:
        dtype = _dtype_name(self.dtype)
        if dtype not in ("bytes", "float32", "float64") and not dtype.startswith(("int", "uint")):
            raise UsageError(
                f'Dense has dtype {self.dtype!r}. Give an integer type, "float32", "float64" or "bytes"; '
                "for an array stored as bytes, use Raw."
            )
        shape = _as_tuple(self.shape)
        varies = shape[:1] == (None,)
        if not all(is_count(size, 1) for size in shape[varies:]):
            raise UsageError(f"Dense has shape {self.shape!r}. Give sizes from 1; only the first may be None.")
        object.__setattr__(self, "dtype", dtype)
        object.__setattr__(self, "shape", tuple(size and int(size) for size in shape))
        object.__setattr__(self, "default", _default(self.default, dtype))


@dataclass(frozen=True)
class Raw:
    """A bytes feature that holds a little-endian array.

    Args:
        dtype: a NumPy number type, or "bool".
        shape: that of the array in one bytes value.
        steps: for a list of such values. A longer list is sampled evenly from first to last and a shorter one is
            padded with zeros, giving `(steps, *shape)`. `NAME_length` counts the steps that are not padding.
    """

    dtype: str
    shape: tuple[int, ...] = ()
    steps: int | None = None

    def __post_init__(self) -> None:
        dtype = _dtype_name(self.dtype)
        if dtype == "bytes":
            raise UsageError('Raw has dtype "bytes". Give the type of the numbers, or use Dense("bytes").')
        shape = _as_tuple(self.shape)
        if not all(is_count(size, 0) for size in shape):
            raise UsageError(f"Raw has shape {self.shape!r}. Give every size; for a list of arrays, add steps.")
        if self.steps is not None and not is_count(self.steps, 1):
            raise UsageError(f"Raw has steps={self.steps!r}. Give a whole number from 1, or None for a single value.")
        object.__setattr__(self, "dtype", dtype)
        object.__setattr__(self, "shape", tuple(map(int, shape)))


def is_count(value: Any, least: int) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= least


def _as_tuple(shape: Any) -> tuple[Any, ...]:
    return tuple(shape) if isinstance(shape, list | tuple) else (shape,)


def _dtype_name(given: Any) -> str:
    plain = getattr(given, "as_numpy_dtype", given)  # a tf.DType
    if any(plain is each for each in (bytes, str, object, np.object_)) or str(plain) in ("bytes", "string"):
        return "bytes"
    try:
        dtype = None if plain is None else np.dtype(plain)
    except TypeError:
        dtype = None
    if dtype is None or dtype.kind not in "biufc" or dtype.char in "gG" or dtype.byteorder == ">":
        raise UsageError(f'{given!r} is not a type that can be loaded. Give a little-endian one, such as "float32".')
    return dtype.name


def _default(value: Any, dtype: str) -> int | float | bytes | None:
    if value is None:
        return None
    if dtype == "bytes":
        if isinstance(value, bytes | str):
            return value.encode() if isinstance(value, str) else value
    elif dtype.startswith("float"):
        if isinstance(value, numbers.Real):
            return float(value)
    elif is_count(value, np.iinfo(dtype).min) and value <= min(np.iinfo(dtype).max, 2**63 - 1):
        return int(value)
    raise UsageError(f"Dense has default={value!r}. Give a single value that fits {dtype}.")
