"""Bringing values to the writers, where those cannot read by offset: on a cluster that works in an object store.

The references of a piece are sent to the spans of the files that they point into. Each span is read once, and each
value goes straight to the pieces that need it. This is the only shuffle that the items' values cross. The values of a
piece are saved together as its pack, which the writer fetches with one request.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.engine.batching import with_columns
from beam_pipeline.engine.grouping import ELEMENT
from beam_pipeline.engine.steps import FlatMapTo
from beam_pipeline.errors import DataError
from beam_pipeline.formats import references, strings
from beam_pipeline.transforms.job import Job

SPAN = 32 << 20
# ((source, span), (pack, the position of the first value in it, the references to the values))
Request: TypeAlias = tuple[tuple[int, int], tuple[int, int, bytes]]
_Values: TypeAlias = tuple[int, tuple[int, bytes]]  # (pack, (position, bytes))


def pointing_into_a_pack(piece: pa.Table) -> tuple[pa.Table, list[Request]]:
    """The piece with its references turned to a new pack, and the requests for each distinct value of that."""
    found, bounds = references.unpack(strings.whole(piece["references"]))
    if not len(found):
        return piece, []
    order = np.lexsort((found["size"], found["offset"], found["source"]))
    wanted, pack = found[order], references.new_source()
    wanted["at"] = 0
    new = np.r_[True, wanted[1:] != wanted[:-1]]
    wanted, turned = wanted[new], found.copy()
    positions = strings.bounds_of(wanted["size"])
    turned["source"], turned["offset"][order] = pack, positions[np.cumsum(new) - 1]
    sources, spans = wanted["source"], wanted["offset"] // SPAN
    runs = strings.runs(np.r_[0, np.cumsum((np.diff(sources) != 0) | (np.diff(spans) != 0))])
    requests = [
        ((int(sources[start]), int(spans[start])), (pack, int(positions[start]), wanted[start:stop].tobytes()))
        for _, start, stop in runs
    ]
    return with_columns(piece, references=references.pack(turned, bounds)), requests


class FetchValues(beam.PTransform):
    """From Requests to the numbers of the packs, once each is saved."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, requests: beam.PCollection[Any]) -> beam.PCollection[int]:
        values = requests | "BySpan" >> beam.GroupByKey() | "Read" >> FlatMapTo(_Values, _read, self._job)
        return values | "ByPack" >> beam.GroupByKey() | "Save" >> FlatMapTo(int, _save, self._job)


def _read(group: tuple[tuple[int, int], Iterable[tuple[int, int, bytes]]], job: Job) -> Iterator[_Values]:
    requests = [(pack, position, np.frombuffer(wanted, references.REFERENCE)) for pack, position, wanted in group[1]]
    start = min(int(wanted["offset"][0]) for *_, wanted in requests)
    stop = max(int((wanted["offset"] + wanted["size"]).max()) for *_, wanted in requests)
    with storage.open_file(storage.File(path := job.path_of(group[0][0]), stop)) as file:
        file.seek(start)
        data = pa.py_buffer(file.read(stop - start))
    if data.size < stop - start:
        raise DataError(f"{path} was cut short during the run. Run again.")
    for pack, position, wanted in requests:
        for first, last in strings.slabs(wanted["size"], ELEMENT):
            some = wanted[first:last]
            found = strings.flat(
                references.gather([data], np.zeros(len(some), int), some["offset"] - start, some["size"])
            )
            yield pack, (position, found[0].tobytes())
            position += len(found[0])


def _save(group: tuple[int, Iterable[tuple[int, bytes]]], job: Job) -> Iterator[int]:
    yield job.save_values(*(data for _, data in sorted(group[1])), source=group[0])
