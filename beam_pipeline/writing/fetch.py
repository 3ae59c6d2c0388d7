"""Bringing values to the writers, where those cannot read by offset: on a cluster that works in an object store.

The references of a piece are sent to the spans of the files that they point into. A span is read once, or several
times if many pairs need it, and each value goes straight to the pieces that need it. This is the only shuffle that the
items' values cross. The values of a piece are saved in a few packs, each of which the writer fetches whole.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.engine.batching import together, with_columns
from beam_pipeline.engine.census import Census, cells_of, take_census
from beam_pipeline.engine.grouping import Group, Grouping, GroupTables, Keyed
from beam_pipeline.engine.steps import FlatMapEachAlone, FlatMapTo, Tables
from beam_pipeline.errors import DataError
from beam_pipeline.job import schemas
from beam_pipeline.job.job import Job
from beam_pipeline.records import hashing, references, strings
from beam_pipeline.records.strings import Array

SPAN = 32 << 20
SENT = 96 << 20  # the most bytes that one reading of a span sends on; a span of popular items is read several times
_LIGHTEST = 1024  # a smaller value counts as this much, so that the requests of a reading fit in one element
PACK = 4 << 20  # Flink keeps up to 100 groups in flight to each worker, outside its heap
REQUESTS_A_GROUP = 170_000  # a little under two full readings
_SALTED_TOGETHER = 256 << 10  # bytes of a pack, whose requests to one span stay in one group
_Values: TypeAlias = tuple[int, tuple[int, bytes]]  # (pack, (position, bytes))


def pointing_into_packs(piece: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The piece with its references turned to new packs, and schemas.REQUESTS for each distinct value of those."""
    found, bounds = references.unpack(strings.whole(piece["references"]))
    if not len(found):
        return piece, schemas.REQUESTS.empty_table()
    order = np.lexsort((found["size"], found["offset"], found["file"]))
    wanted = found[order]
    wanted["at"] = 0
    new = np.r_[True, wanted[1:] != wanted[:-1]]
    wanted, turned = wanted[new], found.copy()
    packs, positions = np.empty((2, len(wanted)), np.int64)
    for start, stop in strings.slabs(wanted["size"], PACK):
        packs[start:stop] = references.new_file_number()
        positions[start:stop] = strings.bounds_of(wanted["size"][start:stop])[:-1]
    distinct = np.cumsum(new) - 1
    turned["file"][order], turned["offset"][order] = packs[distinct], positions[distinct]
    key = hashing.mix(hashing.mix(wanted["file"], 0) + (wanted["offset"] // SPAN).astype(np.uint64), 0)
    requests = pa.table(
        [key, wanted["file"], wanted["offset"], wanted["size"], packs, positions], schema=schemas.REQUESTS
    )
    return with_columns(piece, references=references.pack(turned, bounds)), requests


@dataclass(frozen=True)
class SaltedSpans(Grouping):
    """Lays all the requests in a line, by the hash of their span, and cuts the line into equal groups.

    So a span that is seldom asked for is nearly always in one group, and a popular one has as many as it needs.
    """

    bounds: Array  # by cell of the census: where its requests start in the line

    @classmethod
    def of(cls, census: Census) -> "SaltedSpans":
        bounds = strings.bounds_of(census.rows)
        return cls(int(bounds[-1]) // REQUESTS_A_GROUP + 1, bounds)

    def groups(self, table: pa.Table) -> Array:
        cells, stretch = cells_of(table), table["pack"].to_numpy() + table["position"].to_numpy() // _SALTED_TOGETHER
        salt, start = (hashing.mix(stretch, 0) >> 1).astype(np.int64), self.bounds[cells]
        return (start + salt % (self.bounds[cells + 1] - start)) // REQUESTS_A_GROUP


class FetchValues(beam.PTransform):
    """From schemas.REQUESTS to the numbers of the packs, once each is saved."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, requests: Tables) -> beam.PCollection[int]:
        job = self._job
        groups = requests | "BySpan" >> GroupTables(job.shuffling, SaltedSpans.of, take_census(requests))
        values = groups | "Deal" >> FlatMapTo(Keyed, _readings) | "Read" >> FlatMapEachAlone(_Values, _read, job)
        return values | "ByPack" >> beam.GroupByKey() | "Save" >> FlatMapTo(int, _save, job)


def _readings(group: Group) -> Iterator[Keyed]:
    """The requests of each reading of a span, in the order of their places in the packs."""
    requests = together(group[1]).drop_columns("key")
    file_number, span = requests["file"].to_numpy(), requests["offset"].to_numpy() // SPAN
    order = np.lexsort((requests["position"].to_numpy(), requests["pack"].to_numpy(), span, file_number))
    changes = (np.diff(file_number[order]) != 0) | (np.diff(span[order]) != 0)
    for _, start, stop in strings.runs(np.r_[0, np.cumsum(changes)]):
        of_span = requests.take(order[start:stop])
        for first, last in strings.slabs(np.maximum(of_span["size"].to_numpy(), _LIGHTEST), SENT):
            yield group[0] << 32 | start + first, of_span[first:last]


def _read(requests: pa.Table, job: Job) -> Iterator[_Values]:
    offsets, sizes, packs, positions = (requests[name].to_numpy() for name in ("offset", "size", "pack", "position"))
    start, stop = int(offsets.min()), int((offsets + sizes).max())
    with storage.open_file(storage.File(path := job.path_of(requests["file"][0].as_py()), stop)) as file:
        file.seek(start)
        data = pa.py_buffer(file.read(stop - start))
    if data.size < stop - start:
        raise DataError(f"{path} was cut short during the run. Run again.")
    apart = (packs[1:] != packs[:-1]) | (positions[1:] != (positions + sizes)[:-1])
    for _, first, last in strings.runs(np.r_[0, np.cumsum(apart)]):  # values that lie side by side in one pack
        found = references.gather([data], np.zeros(last - first, int), offsets[first:last] - start, sizes[first:last])
        yield int(packs[first]), (int(positions[first]), strings.flat(found)[0].tobytes())


def _save(group: tuple[int, Iterable[tuple[int, bytes]]], job: Job) -> Iterator[int]:
    yield job.save_values(*(data for _, data in sorted(group[1])), file_number=group[0])
