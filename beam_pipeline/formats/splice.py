"""A pair's Example from its items' bytes: keys are rewritten, and values are copied without being parsed."""

import numpy as np
import pyarrow as pa

from beam_pipeline.formats import holes, strings
from beam_pipeline.formats.encode import FIELD_1, field, varints
from beam_pipeline.formats.strings import BYTES, Array, Strings, concat
from beam_pipeline.formats.wire import Entries


def large(entries: Entries) -> Array:
    """Which values are worth leaving where they are."""
    return entries.stop - entries.start >= holes.SMALLEST


def renamed(entries: Entries, suffix: str, source: tuple[int, int] | None = None) -> tuple[Strings, Strings]:
    """Each record's map entries, sorted by name and with `suffix` on each name; and their holes.

    `source` is the number of a file that holds the block's data, and the data's offset in it. Without one, every value
    is copied.
    """
    order = entries.order
    left = large(entries) if source else np.zeros(len(order), bool)
    values = strings.pick(entries.block.data, entries.start, np.where(left, entries.start, entries.stop), order)
    keys = field(FIELD_1, pa.array([(name + suffix).encode() for name in entries.names], BYTES))
    keys = keys.take(entries.name[order])
    sizes, left = (entries.stop - entries.start)[order], left[order]
    pieces = concat(varints(strings.sizes(keys) + sizes, FIELD_1), keys, values)

    records = len(entries.block)
    bounds = strings.bounds_of(np.bincount(entries.record, minlength=records))
    edges, owner = strings.flat(pieces)[1], entries.record[order][left]
    found = np.zeros(len(owner), holes.HOLE)
    if source:
        found["at"] = edges[1:][left] - edges[bounds[owner]]
        found["source"], found["offset"], found["size"] = source[0], source[1] + entries.start[order][left], sizes[left]
    return strings.merge(pieces, bounds), holes.pack(found, strings.bounds_of(np.bincount(owner, minlength=records)))


def pair(first: tuple[Strings, Strings], second: tuple[Strings, Strings], *more: Strings) -> tuple[Strings, Strings]:
    """Examples of two renamed items and `more` entries, with their holes."""
    header = varints(holes.full_sizes(*first) + holes.full_sizes(*second) + sum(map(strings.sizes, more)), FIELD_1)
    records = concat(header, first[0], second[0], *more)
    if not (len(strings.flat(first[1])[0]) or len(strings.flat(second[1])[0])):
        return records, first[1]
    before = strings.sizes(header)
    return records, concat(holes.shifted(first[1], before), holes.shifted(second[1], before + strings.sizes(first[0])))
