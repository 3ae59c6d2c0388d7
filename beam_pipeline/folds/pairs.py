"""All of a job's pairs on one worker, as integers that do not depend on the order of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.folds import hashing
from beam_pipeline.folds.parts import Role
from beam_pipeline.formats import strings
from beam_pipeline.formats.strings import BYTES, Array, Strings


def ranked(values: pa.Array) -> tuple[pa.Array, Array]:
    """The distinct values, sorted, and each value's position among them."""
    encoded = values.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order))
    return encoded.dictionary.take(order), ranks[encoded.indices.to_numpy()]


@dataclass(frozen=True)
class Pairs:
    """Rows in input order. `first`, `second` and `pool` are positions in `ids`."""

    ids: Strings
    first: Array
    second: Array
    labels: Array  # as floats; text labels by their rank
    numeric: bool
    roles: Array
    separate_ids: bool
    pool: Array  # the second side's items, where negatives are to be drawn

    @classmethod
    def of(cls, table: pa.Table, separate_ids: bool, pool: Strings | None = None) -> "Pairs":
        """From columns id_1, id_2, label and role."""
        chunks = [*table["id_1"].chunks, *table["id_2"].chunks, *([] if pool is None else [pool])]
        ids, codes = ranked(strings.whole(pa.chunked_array(chunks, BYTES)))
        label, rows = strings.whole(table["label"]), len(table)
        numeric = label.type != BYTES
        labels = label.fill_null(0).to_numpy() if numeric else ranked(label.fill_null(b""))[1]
        first, second, others = codes[:rows], codes[rows : 2 * rows], np.unique(codes[2 * rows :])
        return cls(ids, first, second, labels.astype(float), numeric, table["role"].to_numpy(), separate_ids, others)

    @cached_property
    def main(self) -> Array:
        return np.flatnonzero(self.roles == Role.MAIN)

    def node(self, second: Array) -> Array:
        """Numbers second ids apart from first ids where they are different things."""
        return second + len(self.ids) * self.separate_ids

    def key(self, first: Array, second: Array) -> Array:
        """One integer for a pair, which its twins share."""
        if not self.separate_ids:
            first, second = np.minimum(first, second), np.maximum(first, second)
        return first * len(self.ids) + second

    def hashed(self, first: Array, second: Array) -> Strings:
        return hashing.pair_keys(self.ids.take(first), self.ids.take(second), self.separate_ids)
