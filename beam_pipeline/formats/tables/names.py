"""Finding the column that a user means, and naming the flag that settles a doubt."""

from collections.abc import Sequence

from beam_pipeline.errors import DataError, UsageError

MAX_COLUMNS = 10_000


def option(flag: str, name: str, value: str) -> str:
    return f"--{name} {value} ({flag}-{name} for this input alone)"


def shown(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")


def is_position(column: str) -> bool:
    return column.isascii() and column.isdigit() and len(column) < 10


def by_position(width: int) -> tuple[str, ...]:
    return tuple(f"c{index + 1}" for index in range(width))


def folded(name: str) -> str:
    return name.strip().lstrip("# ").casefold()


def named(names: Sequence[str], column: str) -> int | None:
    """The column of exactly this name, or else the only one that differs from it by letter case."""
    if column in names:
        return names.index(column)
    found = [index for index, name in enumerate(names) if folded(name) == folded(column)]
    return found[0] if len(found) == 1 else None


def find(names: Sequence[str], column: str) -> int | None:
    """The index of a column given by its name or by its position from 1."""
    if not is_position(column):
        return named(names, column)
    if int(column) == 0:
        raise UsageError("there is no column 0: positions count from 1.")
    return int(column) - 1 if int(column) <= len(names) else None


def check_width(path: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"{path} has over {MAX_COLUMNS:,} columns, which is the limit. Keep many values in one list.")


def check_distinct(path: str, names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise DataError(f"{path} has two columns named {name!r}. Rename one of them.")
        seen.add(name)
