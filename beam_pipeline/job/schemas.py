"""The tables that pass between steps.

A step must give the columns of its schema, and passes on any others that it was given. The type null stands for any.
Sides count from 1. The schemas show the first two, and a third or later side has the same columns with its own number.
"""

import re

import pyarrow as pa

from beam_pipeline.records.strings import BYTES

ANY = pa.null()

ROW = "row"  # the feature that numbers the records of `test`, or with --row-numbers all records
SOURCE = "source"  # the feature in which --row-numbers names the label file

# Any row of an input but an item. Those of `test` also have `index`, their place among all of them.
ROWS = pa.schema(
    [
        ("role", pa.int8()),  # a Role: which flag the row came from
        ("row", pa.int64()),  # tells rows apart, rises in input order, and gives the file and line: see job.Input
    ]
)

LABELS = pa.unify_schemas([pa.schema([("id_1", BYTES), ("id_2", BYTES), ("label", ANY)]), ROWS])
# A label column whose name starts with this is written into the record, under the rest of its name.
FEATURE = "feature:"
# True for a file's first row if that may be its header. The join keeps such a row only if all its ids have items.
MAYBE_HEADER = "maybe_header"

# For each side N that it is rendered for (see pairs/sides.py), an item also has `entries_N`, its features as map
# entries of an Example under the names of that side, and `references_N` to the bytes that those leave out: see
# records/references.py.
ITEMS = pa.schema(
    [
        ("id", BYTES),
        ("key", pa.uint64()),  # a hash of the id
        ("row", pa.int64()),
        ("content", pa.uint64()),  # a digest of all features but the id and the empty ones; 0 if there is no other
    ]
)

# Any other column X of the item on side N is there as X_N.
PAIRS = pa.unify_schemas(
    [
        LABELS,
        pa.schema((f"{name}_{side}", pa.uint64()) for name in ("key", "content") for side in (1, 2)),
        pa.schema([("record", BYTES), ("references", BYTES)]),  # a serialized Example, less what is referred to
    ]
)

# Records of more than two sides have this column too, by which the writer numbers those: see records/splice.py.
LATER_SIDES = "later_sides"

# With `--split-by shuffle --layout copies`, `position_K` is the row's place in its file of fold K.
FOLDED = PAIRS.append(pa.field("part", pa.int64()))

# What every recipe hands to WriteRecords. A `label` of numbers gives the mean labels.
RECORDS = pa.schema(
    [
        ("record", BYTES),
        ("references", BYTES),
        ("part", pa.int64()),  # the records that have the same use in every fold: see dataset/parts.py
        ("order", pa.uint64()),  # records are sorted by this within their part,
        ("tie", pa.uint64()),  # and then by this
    ]
)

# A value that a writer needs: where it lies, and where it is to go. See fetch.py.
REQUESTS = pa.schema(
    [
        ("key", pa.uint64()),  # a hash of the span that it lies in
        ("file", pa.int64()),
        ("offset", pa.int64()),
        ("size", pa.int32()),
        ("pack", pa.int64()),
        ("position", pa.int64()),
    ]
)

REJECTED = pa.schema([("row", pa.int64()), ("reason", pa.string()), ("text", pa.string()), ("detail", pa.string())])


def sides_of(table: pa.Table, column: str = "id") -> list[int]:
    """The sides that the table has this column for."""
    return sorted(int(found[1]) for name in table.column_names if (found := re.fullmatch(rf"{column}_(\d+)", name)))
