"""WriteToTFRecord, for files whose records and names are already decided.

Beam's own sink deals records to shards at random, and numbers the files in the order of their random temporary names.
Here one element is one file. On a disk, Beam's FileBasedSink makes the temporary folder, opens and closes each file
there, and renames the files when all are written.
"""

import dataclasses
import json
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import apache_beam as beam
from apache_beam.io.filebasedsink import FileBasedSinkWriter

from beam_pipeline import storage
from beam_pipeline.dataset.files import MeasuredFile
from beam_pipeline.dataset.manifest import DataFile
from beam_pipeline.dataset.runs import WORK
from beam_pipeline.job import schemas
from beam_pipeline.job.job import Job
from beam_pipeline.records import framing, references, splice, strings
from beam_pipeline.records.strings import Array
from beam_pipeline.runners import progress
from beam_pipeline.runners.beam_internals import NamingSink, use_sink
from beam_pipeline.writing.pieces import Piece
from beam_pipeline.writing.shards import framed_sizes

_CHUNK = 1 << 22  # bytes that are filled, checksummed and written while they are still in the processor's cache
_SMALL_RECORD = 1 << 14  # bytes. The processor sets the pace for smaller ones, and the disk for larger ones


class FilePlan(NamedTuple):
    shard: int
    path: str  # within the dataset
    pieces: list[tuple[Piece, int, int]]  # in order, each with a range of its records
    dataset_bytes: int


class _Written(NamedTuple):
    temporary: str
    shard: int
    file: DataFile


class WriteFiles(beam.io.WriteToTFRecord):
    """From FilePlans to JSON lists of a shard and the fields of its DataFile, since Beam's sinks give strings."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.folder)
        use_sink(self, _Sink(job))


def file_bytes(plan: FilePlan, filler: references.Filler) -> Iterator[Array]:
    """The bytes of one file, in chunks that are each valid until the next is asked for."""
    for piece, first, last in plan.pieces:
        table = piece.load()[first:last]
        records, left_out = strings.whole(table["record"]), strings.whole(table["references"])
        for start, stop in strings.slabs(framed_sizes(table), _CHUNK):
            data, bounds = filler.fill(framing.blank(records[start:stop]), left_out[start:stop], framing.HEADER)
            if schemas.LATER_SIDES in table.column_names:
                sides = strings.whole(table[schemas.LATER_SIDES])[start:stop]
                splice.number_sides(data, bounds[1:] - framing.FOOTER, sides)
            framing.seal(data, bounds)
            yield data
            progress.report("writing", len(data), "bytes", plan.dataset_bytes)
        filler.close()


class _Writer(FileBasedSinkWriter):
    """Opens its file once it has the plan."""

    def __init__(self, sink: "_Sink", temporary: str) -> None:
        self.sink, self._temporary = sink, temporary

    def write(self, plan: FilePlan) -> None:
        self._plan = plan
        super().__init__(self.sink, self.sink.final_path(plan.path) if self.sink.in_place else self._temporary)
        super().write(plan)

    def close(self) -> _Written:
        plan, records = self._plan, sum(last - first for _, first, last in self._plan.pieces)
        return _Written(super().close(), plan.shard, self.temp_handle.entry(plan.path, records))


class _Sink(NamingSink):
    def __init__(self, job: Job) -> None:
        prefix = storage.join(job.folder, WORK, "shard")
        super().__init__(prefix, beam.coders.BytesCoder(), max_records_per_shard=1, skip_if_empty=True)
        self._job = job
        # In a store a rename is a copy, which Beam's own clients make with their own credentials and few retries. An
        # upload appears whole or not at all, so files there get their final names at once.
        self.in_place = not storage.is_local(job.folder)

    def final_path(self, path: str) -> str:
        return storage.join(self._job.folder, path)

    @cached_property
    def _filler(self) -> references.Filler:
        return references.Filler(self._job.path_of)

    def initialize_write(self) -> str:
        return self._job.folder if self.in_place else super().initialize_write()

    def open_writer(self, init_result: str, uid: str) -> _Writer:
        return _Writer(self, storage.join(init_result, uid))

    def open(self, temp_path: str) -> MeasuredFile:
        return MeasuredFile(temp_path, self._job.output.compression == "gzip")

    def write_record(self, file: MeasuredFile, plan: FilePlan) -> None:
        slow = all(piece.bytes < _SMALL_RECORD * piece.records for piece, _, _ in plan.pieces)
        try:
            file.write(file_bytes(plan, self._filler), slow)
        finally:
            self._filler.close()

    def pre_finalize(self, init_result: str, writer_results: Iterable[_Written]) -> None:
        """Beam would delete older files here. The run's folder is new, and needs only its subfolders."""
        if not self.in_place:
            for folder in {os.path.dirname(each.file.path) for each in writer_results}:
                os.makedirs(os.path.join(self._job.folder, folder), exist_ok=True)

    def renames(self, writer_results: list[_Written]) -> dict[str, str]:
        """This step may be tried twice, so it leaves out the files that have been renamed already."""
        left = {file.path for file in storage.list_files(writer_results[0].temporary.rpartition("/")[0])}
        return {old: self.final_path(file.path) for old, _, file in writer_results if old in left}

    def finalize_write(self, init_result: str, writer_results: list[_Written], unused: object) -> list[str]:
        if writer_results and not self.in_place:
            list(super().finalize_write(init_result, writer_results, unused))
        return [json.dumps([each.shard, *dataclasses.astuple(each.file)]) for each in writer_results]
