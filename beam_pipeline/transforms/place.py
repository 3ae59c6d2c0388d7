"""The last step before writing: each record's part, and its place in it."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from beam_pipeline.dataset.manifest import Feature
from beam_pipeline.folds import hashing, parts
from beam_pipeline.folds.parts import Role
from beam_pipeline.folds.split import Split
from beam_pipeline.formats.strings import Strings
from beam_pipeline.runners import progress
from beam_pipeline.transforms.facts import Facts
from beam_pipeline.transforms.join import ROW

_WRITTEN = ("record", "holes", "label", "part")


def with_part(rows: pa.Table, keys: Strings, split: Split) -> pa.Table:
    """Rows with equal keys share a fold."""
    return rows.append_column("part", [split.by_key(keys, rows["role"].to_numpy())])


def row_numbers(rows: pa.Table) -> dict[str, pa.Array]:
    """The feature `row`, which only the records of `test` have."""
    tested = rows["role"].to_numpy() == Role.TEST
    return {ROW: pa.array(rows["index"].to_numpy(), mask=~tested)} if tested.any() else {}


def row_feature(facts: Facts, dtype: str | None = None) -> dict[str, Feature]:
    return {ROW: Feature("int64", 0, dtype=dtype)} if facts.rows[parts.TEST] else {}


def with_sort_keys(rows: pa.Table, split: Split, *identity: Strings) -> Iterator[pa.Table | Facts]:
    """What WriteRecords takes. `test` keeps its input order, and other rows are sorted by a hash of `identity`."""
    role = rows["role"].to_numpy()
    order, tie = hashing.sort_keys(split.seed, *identity)
    order = np.where(role == Role.TEST, rows["index"].fill_null(0).to_numpy().astype(np.uint64), order)
    kept = [name for name in rows.column_names if name in _WRITTEN or name.startswith("position_")]
    yield rows.select(kept).append_column("order", [order]).append_column("tie", [tie])
    unsplit, drawn = np.isin(role, (Role.EXTRA, Role.VAL, Role.TEST)), role == Role.DRAWN
    yield Facts(Counter(unsplit=int(unsplit.sum()), generated=int(drawn.sum())))


def placed(rows: pa.Table, records: Strings, split: Split) -> Iterator[pa.Table | Facts]:
    """For rows whose record is its own identity, so that only equal ones tie."""
    kept = rows.select([name for name in ("part", "label", "role", "index") if name in rows.column_names])
    yield from with_sort_keys(kept.append_column("record", records), split, records)
    progress.report("encoding", len(rows), "rows")


def empty_inputs(facts: Facts, roles: dict[str, Role]) -> list[str]:
    """Warnings about those of the given inputs that had nothing in them."""
    return [f"--{flag} has no rows." for flag, role in roles.items() if not facts.counts[role.name]]
