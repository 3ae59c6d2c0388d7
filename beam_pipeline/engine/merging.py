"""Merging tables that are each sorted by `order`, a bounded piece at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from beam_pipeline.engine.batching import BATCH, batched, taken, together
from beam_pipeline.records.strings import sorting

_SAMPLES_A_PIECE = 64


def in_order(tables: list[pa.Table], limit: int = BATCH) -> Iterator[pa.Table]:
    """All rows by `order` and then by `tie`, in tables of about `limit` bytes."""
    pieces = -(-sum(table.nbytes for table in tables) // limit)
    if pieces <= 1:
        yield from [sorted_rows(together(tables))] if any(map(len, tables)) else ()
        return
    orders = [table["order"].to_numpy() for table in tables]
    step = sum(map(len, orders)) // (pieces * _SAMPLES_A_PIECE) + 1
    sample = np.sort(np.concatenate([order[at * 7919 % step :: step] for at, order in enumerate(orders)]))
    edges = np.unique(sample[np.arange(1, pieces) * len(sample) // pieces]) if len(sample) else sample
    # Rows whose order equals an edge get a range of their own (the odd ones), since there may be any number of them.
    sides = ([np.searchsorted(order, edges, side) for side in ("left", "right")] for order in orders)
    bounds = [[0, *np.stack(each, 1).ravel().tolist(), len(order)] for each, order in zip(sides, orders, strict=True)]
    ranges = (
        [
            table[at[piece] : at[piece + 1]]
            for table, at in zip(tables, bounds, strict=True)
            if at[piece] < at[piece + 1]
        ]
        for piece in range(2 * len(edges) + 1)
    )
    held: list[pa.Table] = []
    for piece, slices in enumerate(ranges):
        if piece % 2 and sum(each.nbytes for each in slices) > limit and _all_tie(slices):
            yield from batched(slices, limit)
        elif (held := held + slices) and not piece % 2:
            yield sorted_rows(together(held))
            held = []


def _all_tie(tables: list[pa.Table]) -> bool:
    return all((table["tie"].to_numpy() == tables[0]["tie"][0].as_py()).all() for table in tables)


def sorted_rows(table: pa.Table, *columns: str) -> pa.Table:
    """These columns, or else all, by `order` and then by `tie`."""
    order = sorting(table["order"].to_numpy(), table["tie"].to_numpy())
    return taken(table.select(columns) if columns else table, order)
