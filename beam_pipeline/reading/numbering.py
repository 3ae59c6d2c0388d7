"""The feature `row`, which numbers the rows that were given as `test`."""

from dataclasses import dataclass

import pyarrow as pa

from beam_pipeline.dataset.manifest import Feature
from beam_pipeline.job.counts import Counts, Totals
from beam_pipeline.job.roles import Role
from beam_pipeline.job.schemas import ROW


@dataclass
class Numbered(Counts):
    some: bool = False  # whether any written record has the feature


def row_numbers(rows: pa.Table) -> dict[str, pa.Array]:
    """The feature `row`, which only the rows that were given as `test` have."""
    tested = rows["role"].to_numpy() == Role.TEST
    return {ROW: pa.array(rows["index"].fill_null(0).to_numpy(), mask=~tested)} if tested.any() else {}


def row_feature(totals: Totals, dtype: str | None = None) -> dict[str, Feature]:
    return {ROW: Feature("int64", 0, dtype=dtype)} if totals[Numbered].some else {}
