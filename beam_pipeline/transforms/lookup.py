"""Finding one side's items for tables of pairs, within a bucket of ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.formats import holes, strings
from beam_pipeline.formats.strings import BYTES, Array, Strings

FOUND, MISSING, AMBIGUOUS = range(3)


class Lookup:
    """`duplicates` is first or last, to choose between different items with one id; or None, to refuse both."""

    def __init__(self, tables: list[pa.Table], duplicates: str | None, scratch: str | None) -> None:
        # The empty item in front stands in for any that cannot be used.
        self.ids, self._bodies, self._holes = (
            pa.concat_arrays([pa.array([b""], BYTES), *(strings.whole(table[name]) for table in tables)])
            for name in ("id", "body", "holes")
        )
        self._faults = np.zeros(len(self.ids), np.int8)
        self._faults[0] = MISSING
        codes = self.ids.dictionary_encode().indices.to_numpy()
        self._kept = np.arange(len(codes))
        if codes.max() + 1 < len(codes):
            rows = np.concatenate([[0], *(table["row"].to_numpy() for table in tables)])
            self._choose(codes, -rows if duplicates == "last" else rows, duplicates is None, scratch)
        self._sizes = strings.sizes(self._bodies) + strings.sizes(self._holes)

    def _choose(self, codes: Array, rank: Array, compare: bool, scratch: str | None) -> None:
        order = np.lexsort((rank, codes))
        self._kept = order[np.r_[True, np.diff(codes[order]) > 0]]
        self.ids = self.ids.take(self._kept)
        if not compare:
            return
        copies = np.flatnonzero(self._kept[codes] != np.arange(len(codes)))
        originals = self._kept[codes[copies]]
        same = pc.equal(self._bodies.take(copies), self._bodies.take(originals)).to_numpy(zero_copy_only=False)
        with holes.Filler(scratch) as filler:
            for index in np.flatnonzero(same & (strings.sizes(self._holes)[copies] > 0)).tolist():
                one, other = (
                    filler.fill(self._bodies[at : at + 1], self._holes[at : at + 1])[0].tobytes()
                    for at in (copies[index], originals[index])
                )
                same[index] = one == other
        self._faults[originals[~same]] = AMBIGUOUS

    def usable_ids(self) -> Strings:
        return self.ids.filter(self._faults[self._kept] == FOUND)

    def find(self, ids: Strings) -> tuple[Array, Array, Array]:
        """For each id: its item's place, FOUND or why not, and the item's size here."""
        places = self._kept[pc.index_in(ids, value_set=self.ids).fill_null(0).to_numpy()]
        faults = self._faults[places]
        places = np.where(faults == FOUND, places, 0)
        return places, faults, self._sizes[places]

    def take(self, places: Array) -> tuple[Strings, Strings]:
        return self._bodies.take(places), self._holes.take(places)
