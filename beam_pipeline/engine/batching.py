"""Plain functions on tables: keeping them near one size, sorting them, and adding columns."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from beam_pipeline.records import strings
from beam_pipeline.records.strings import BYTES, Array

BATCH = 8 << 20  # bytes of rows that a step works on at once


def row_bytes(table: pa.Table) -> Array:
    sizes = np.full(len(table), 8 * table.num_columns)
    for column in table.columns:
        if column.type == BYTES:
            sizes += strings.sizes(strings.whole(column))
    return sizes


def together(tables: Iterable[pa.Table]) -> pa.Table:
    """One table in one piece. A column that only some of the tables have is null in the rows of the others."""
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def batched(tables: Iterable[pa.Table], limit: int = BATCH) -> Iterator[pa.Table]:
    """Puts small tables together into ones of about `limit` bytes."""
    held, size = [], 0
    for table in tables:
        if len(table):
            held.append(table)
            size += table.nbytes
        if size >= limit:
            yield together(held)
            held, size = [], 0
    if held:
        yield together(held)


def in_slices(table: pa.Table) -> Iterator[pa.Table]:
    """Cuts a table that may be large into ones of at most BATCH bytes."""
    return (table[start:stop] for start, stop in strings.slabs(row_bytes(table), BATCH))


def with_columns(table: pa.Table, **columns: pa.Array | Array) -> pa.Table:
    """The table with these columns added, or replaced where it has them."""
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def taken(table: pa.Table, places: Array) -> pa.Table:
    """`table.take`, but quicker."""
    return pa.table([strings.take(strings.whole(column), places) for column in table.columns], schema=table.schema)


def reordered(table: pa.Table, order: Array) -> pa.Table:
    """`taken` for an order that has each row once. Sending rows to their places is quicker than fetching them."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))

    def moved(column: pa.Array) -> pa.Array:
        if (cells := strings.cells(column)) is not None:
            found = np.empty_like(cells)
            found.put(places, cells)
            return strings.fixed(found)
        if column.null_count or not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            return column.take(order)
        found = np.empty_like(numbers := column.to_numpy())
        found[places] = numbers
        return pa.array(found)

    return pa.table([moved(strings.whole(column)) for column in table.columns], schema=table.schema)


def sorted_by(table: pa.Table, column: str) -> pa.Table:
    """The table in the order of a column of uint64 hashes; the table itself, if it has that order."""
    keys = table[column].to_numpy()
    return table if is_rising(keys) else reordered(table, strings.sorting(keys))


def is_rising(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all())
