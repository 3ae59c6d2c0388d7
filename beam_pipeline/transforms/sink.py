"""WriteToTFRecord, with a sink that takes one element for each file.

Beam's own sink deals records to shards at random and names files by the order of random temporary names. Here an
element is the plan of one file, which the writer streams. A file appears under its final name only when whole, and a
second attempt writes the same bytes, so there is nothing left to rename. tests/test_beam_contract.py pins what this
uses of Beam.
"""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.io import iobase, tfrecordio
from apache_beam.io.filesystem import CompressionTypes

from beam_pipeline.dataset.files import write_file
from beam_pipeline.dataset.manifest import DataFile
from beam_pipeline.formats.strings import Array
from beam_pipeline.runners import progress
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.parcels import Parcel
from beam_pipeline.transforms.shards import shard_bytes

_REPORT_EVERY = 32 << 20


class FilePlan(NamedTuple):
    path: str
    parcels: Iterable[Parcel]
    dataset_bytes: int


class _Writer(iobase.Writer):
    def __init__(self, job: Job) -> None:
        self._job = job

    def write(self, plan: FilePlan) -> None:
        tables = [parcel.table() for parcel in plan.parcels]
        chunks = _reported(shard_bytes(tables, self._job.stash.folder), plan.dataset_bytes)
        gzip = self._job.output.compression == "gzip"
        self._file = write_file(self._job.folder, plan.path, chunks, sum(map(len, tables)), gzip)

    def at_capacity(self) -> bool:
        return True

    def close(self) -> DataFile:
        return self._file


def _reported(chunks: Iterable[Array], total: int) -> Iterator[Array]:
    unreported = 0
    for chunk in chunks:
        yield chunk
        unreported += len(chunk)
        if unreported > _REPORT_EVERY:
            progress.report("writing", unreported, "bytes", total)
            unreported = 0
    progress.report("writing", unreported, "bytes", total)


class _Sink(tfrecordio._TFRecordSink):
    def __init__(self, job: Job) -> None:
        super().__init__(job.folder, beam.coders.BytesCoder(), "", 0, None, CompressionTypes.UNCOMPRESSED)
        self.skip_if_empty = True
        self._job = job

    def initialize_write(self) -> str:
        return ""

    def open_writer(self, init_result: Any, uid: str) -> _Writer:
        return _Writer(self._job)

    def pre_finalize(self, init_result: Any, writer_results: Iterable[DataFile]) -> None:
        return None

    def finalize_write(self, init_result: Any, writer_results: Iterable[DataFile], _: Any) -> list[str]:
        return [json.dumps(dataclasses.astuple(file)) for file in writer_results]


class WriteShards(beam.io.WriteToTFRecord):
    """From FilePlans to the fields of each DataFile as a JSON list: Beam's sinks give strings."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.folder)
        self._sink = _Sink(job)
