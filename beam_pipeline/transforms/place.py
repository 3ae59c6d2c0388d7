"""The last step of a recipe that reads rows: each record's part, and its place in it."""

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


def with_part(rows: pa.Table, keys: Strings, split: Split) -> pa.Table:
    """Rows with equal keys share a fold."""
    return rows.append_column("part", [split.by_key(keys, rows["role"].to_numpy())])


def row_numbers(rows: pa.Table) -> dict[str, pa.Array]:
    """The feature `row`, which only the records of `test` have."""
    tested = rows["role"].to_numpy() == Role.TEST
    return {ROW: pa.array(rows["index"].to_numpy(), mask=~tested)} if tested.any() else {}


def row_feature(facts: Facts, dtype: str | None = None) -> dict[str, Feature]:
    return {ROW: Feature("int64", 0, dtype=dtype)} if facts.rows[parts.TEST] else {}


def placed(rows: pa.Table, records: Strings, split: Split) -> Iterator[pa.Table | Facts]:
    """What WriteRecords takes. A record is its own identity, so only equal ones tie."""
    role = rows["role"].to_numpy()
    order, tie = hashing.sort_keys(split.seed, records)
    order = np.where(role == Role.TEST, rows["index"].to_numpy().astype(np.uint64), order)
    kept = rows.select([name for name in ("part", "label") if name in rows.column_names])
    yield kept.append_column("record", records).append_column("order", [order]).append_column("tie", [tie])
    unsplit, drawn = np.isin(role, (Role.VAL, Role.TEST)), role == Role.DRAWN
    yield Facts(Counter(unsplit=int(unsplit.sum()), generated=int(drawn.sum())))
    progress.report("encoding", len(rows), "rows")


def empty_inputs(facts: Facts, roles: dict[str, Role]) -> list[str]:
    """Warnings about those of the given inputs that had nothing in them."""
    return [f"--{flag} has no rows." for flag, role in roles.items() if not facts.counts[role.name]]
