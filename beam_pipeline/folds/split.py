"""The settings of a split, and the rules that need only the row itself."""

from dataclasses import dataclass

import numpy as np

from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.folds import hashing, parts
from beam_pipeline.folds.parts import Role
from beam_pipeline.formats.strings import Array, Strings

NAMES = ("hash", "stratified", "first-id", "item", "shuffle", "none")
GIVEN = "given"  # a ready-made validation set: one fold
MAX_FOLDS = 256
MAX_GATHERED = 20_000_000


@dataclass(frozen=True)
class Split:
    by: str = "hash"
    folds: int = 5
    seed: int = 42
    fold_size: int | None = None

    @classmethod
    def of(
        cls, by: str | None, folds: int | None, seed: int, fold_size: int | None = None, val_flag: str | None = None
    ) -> "Split":
        """Checks flags as given, None for one left out. `val_flag` names the ready-made validation set, if any."""
        if not 0 <= seed < 2**32:
            raise UsageError(f"--seed {seed} is out of range. Give a number from 0 to {2**32 - 1}.")
        if by not in (None, *NAMES):
            raise UsageError(f"--split-by {by} is unknown. Choose from: {', '.join(NAMES)}.")
        if fold_size is not None and by != "shuffle":
            raise UsageError("--fold-size applies only to --split-by shuffle. Add that, or drop --fold-size.")
        if fold_size is not None and fold_size < 1:
            raise UsageError(f"--fold-size {fold_size} leaves every val empty. Give 1 or more.")
        if val_flag and (by is not None or folds not in (None, 1)):
            other = f"--split-by {by}" if by else f"--folds {folds}"
            raise UsageError(f"{val_flag} is a ready-made split with one fold, so {other} cannot apply. Drop one.")
        if by == "none" and folds not in (None, 1):
            raise UsageError(f"--split-by none makes one fold, all train, so --folds {folds} cannot apply. Drop one.")
        if val_flag or by == "none":
            return cls(by or GIVEN, 1, seed)
        if folds == 1 and fold_size is None:
            raise UsageError("--folds 1 leaves nothing to train on. To train on every row, use --split-by none.")
        if folds is not None and not 1 <= folds <= MAX_FOLDS:
            raise UsageError(f"--folds {folds} is out of range. Give 2 to {MAX_FOLDS}, or use --split-by none.")
        return cls(by or "hash", folds or 5, seed, fold_size)

    @property
    def streams(self) -> bool:
        return self.by in ("hash", "first-id", "none", GIVEN)

    def size(self, rows: int) -> int:
        return self.fold_size or rows // self.folds

    def names(self, rows: int) -> list[str]:
        if self.by != "shuffle":
            return [str(index) for index in range(self.folds)]
        return [f"{index * self.size(rows)}-{(index + 1) * self.size(rows) - 1}val" for index in range(self.folds)]

    def check(self, rows: int) -> None:
        """Refuses a split that so many rows cannot fill."""
        if self.by not in ("none", GIVEN) and rows < self.folds:
            raise DataError(
                f"--folds {self.folds} is more than the {rows:,} usable rows. Use fewer folds, or --split-by none."
            )
        if self.fold_size and ((self.folds - 1) * self.fold_size >= rows or self.fold_size >= rows):
            raise DataError(
                f"{rows:,} rows cannot fill {self.folds} folds of {self.fold_size:,} and leave some to train on. "
                "Lower --folds or --fold-size."
            )

    def by_key(self, keys: Strings, roles: Array) -> Array:
        """Each row's part under a streaming split, where rows with equal keys share a fold."""
        main = parts.fold(hashing.fold_of(keys, self.seed, self.folds)) if self.folds > 1 else parts.TRAIN
        return with_roles(main, roles)

    def by_ids(self, first: Strings, second: Strings, roles: Array, separate_ids: bool) -> Array:
        return self.by_key(hashing.pair_keys(first, second, separate_ids) if self.by == "hash" else first, roles)


def with_roles(main: Array | int, roles: Array) -> Array:
    """`main` for the rows that the split decides, and their own part for those that came with one."""
    given = [roles == Role.EXTRA, roles == Role.VAL, roles == Role.TEST]
    return np.select(given, [parts.TRAIN, parts.fold(0), parts.TEST], main).astype(np.int64)
