"""Merging tables that are each sorted by `order`, a bounded piece at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from beam_pipeline.formats.strings import sorting
from beam_pipeline.transforms.parcels import BATCH, together


def in_order(tables: list[pa.Table], limit: int = BATCH) -> Iterator[pa.Table]:
    """All rows by `order` and then `tie`, in tables of about `limit` bytes."""
    if not tables:
        return
    orders = [table["order"].to_numpy() for table in tables]
    everything = np.sort(np.concatenate(orders))
    pieces = -(-sum(table.nbytes for table in tables) // limit)
    edges = np.unique(everything[np.arange(1, pieces) * len(everything) // pieces])
    bounds = [[0, *np.searchsorted(order, edges).tolist(), len(order)] for order in orders]
    del everything, orders
    for piece in range(len(edges) + 1):
        slices = [table[at[piece] : at[piece + 1]] for table, at in zip(tables, bounds, strict=True)]
        if any(map(len, slices)):
            table = together(each for each in slices if len(each))
            order = table["order"].to_numpy()
            ranks = sorting(order)
            if (np.diff(order[ranks]) == 0).any():
                ranks = np.lexsort((table["tie"].to_numpy(), order))
            yield table.take(ranks)
