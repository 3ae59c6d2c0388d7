"""A piece of a shard, as it waits in files for its writer.

A run on one machine has a piece's records in scratch files already. They stay there and the writer sorts them, which
saves a copy of them all. Any other piece is sorted first, and saved.
"""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from beam_pipeline.engine import scratch
from beam_pipeline.engine.batching import together
from beam_pipeline.engine.merging import in_order, sorted_rows
from beam_pipeline.job.job import Job
from beam_pipeline.writing import fetch, shards


class Piece(NamedTuple):
    sources: list[scratch.Rows]
    records: int
    bytes: int  # when written

    def load(self) -> pa.Table:
        """Its records in their order."""
        table = together(map(scratch.load_rows, self.sources))
        return sorted_rows(table, *_written(table)) if "order" in table.column_names else table


def pieces_of(tables: list[pa.Table], job: Job) -> Iterator[tuple[Piece, pa.Table | None]]:
    """From the schemas.RECORDS of one range, to pieces in their order, each with any schemas.REQUESTS for values."""
    largest = shards.PIECE * 5 // 4  # which most ranges stay under
    if job.reads_by_offset and job.shuffling.scratch and sum(each.nbytes for each in tables) <= largest:
        yield _piece(tables, job), None
        return
    for table in in_order(tables, largest):
        table = table.select(_written(table))
        table, requests = (table, None) if job.reads_by_offset else fetch.pointing_into_packs(table)
        yield _piece([table], job), requests


def _piece(tables: list[pa.Table], job: Job) -> Piece:
    size = int(shards.framed_sizes(pa.concat_tables(tables, promote_options="default")).sum())
    return Piece(scratch.in_files(tables, job.work), sum(map(len, tables)), size)


def _written(table: pa.Table) -> list[str]:
    """The columns that the writer needs."""
    return shards.with_later_sides(table, "record", "references")
