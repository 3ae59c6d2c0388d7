"""Writing records as a dataset: judge the run, plan the shards, write them, and stage the manifest.

A table of records has the columns `record` (serialized), `part`, and the sort keys `order` and `tie`. It may have
`holes`, `label` for the mean labels, and `position_N` for its rows' places in the copies of fold N.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.dataset import publish, schema
from beam_pipeline.dataset.files import write_file
from beam_pipeline.dataset.manifest import DataFile
from beam_pipeline.errors import DataError
from beam_pipeline.folds import parts
from beam_pipeline.formats import strings, tfrecord
from beam_pipeline.formats.framing import OVERHEAD
from beam_pipeline.formats.strings import BYTES
from beam_pipeline.transforms import rejects
from beam_pipeline.transforms.facts import Extent, Facts, Sum
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.parcels import Parcel
from beam_pipeline.transforms.shards import Shards, framed_sizes, sorted_records
from beam_pipeline.transforms.shuffle import grouped
from beam_pipeline.transforms.sink import FilePlan, WriteShards
from beam_pipeline.transforms.streams import Composite, Rejected, Stream, each
from beam_pipeline.transforms.summary import Contents, manifest_of, split_rows


class _Plan(NamedTuple):
    facts: Facts
    shards: Shards


class WriteRecords(Composite):
    """From a Stream of records to the run's folder, once its manifest is staged there."""

    def __init__(self, job: Job, contents: Contents) -> None:
        super().__init__()
        self._job, self._contents = job, contents

    def expand(self, records: Stream) -> Any:
        job, contents = self._job, self._contents
        ready = records.then("Sort", _sort, job, contents.split.folds)
        always = ready.rows.pipeline | "EvenWithNoInput" >> beam.Create([Facts()]).with_output_types(Any)
        notes = [*ready.notes, always] | "Notes" >> beam.Flatten()
        facts = (
            notes
            | "Facts" >> beam.Filter(lambda note: isinstance(note, Facts))
            | beam.CombineGlobally(Sum(Facts)).without_defaults()
        )
        plan = each(facts, "Judge", _judge, job, contents)
        shards = beam.pvalue.AsSingleton(each(plan, "Shards", lambda found: [found.shards]))
        groups = grouped(ready.rows, "ByShard", job, shards)
        files = each(groups, "PlanFiles", _plan_file, shards) | WriteShards(job)
        rejected = each(notes, "Rejected", lambda note: [note.parcel] if isinstance(note, Rejected) else [])
        return each(plan, "Finish", _finish, job, contents, beam.pvalue.AsIter(files), beam.pvalue.AsIter(rejected))


def _sort(table: pa.Table, job: Job, folds: int) -> Iterator[Parcel | Facts]:
    facts = _tally(table)
    if "holes" not in table.column_names:
        table = table.append_column("holes", strings.cut(b"", np.zeros(len(table) + 1)))
    for copy in _copies(table, folds) if job.output.layout == "copies" else [table]:
        copy = sorted_records(copy.select(["part", "order", "tie", "record", "holes"]))
        sizes, order = framed_sizes(copy), copy["order"].to_numpy()
        if sizes.max(initial=0) - OVERHEAD > tfrecord.MAX_RECORD:
            raise DataError(f"a record would have {sizes.max():,} bytes, and the limit is {tfrecord.MAX_RECORD:,}.")
        for part, start, stop in strings.runs(copy["part"].to_numpy()):
            facts.extents[part] = Extent(int(sizes[start:stop].sum()), int(order[start]), int(order[stop - 1]))
        yield from job.stash.put(copy)
    yield facts


def _tally(table: pa.Table) -> Facts:
    encoded, facts = strings.whole(table["part"]).dictionary_encode(), Facts()
    distinct, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    facts.rows.update(dict(zip(distinct, np.bincount(codes).tolist(), strict=True)))
    if "label" in table.column_names and table["label"].type != BYTES:
        sums = np.bincount(codes, table["label"].fill_null(0).to_numpy())
        facts.labels = dict(zip(distinct, sums.tolist(), strict=True))
    return facts


def _copies(table: pa.Table, folds: int) -> Iterator[pa.Table]:
    """The rows of `test`, and then all other rows once for each fold."""
    tested = table["part"].to_numpy() == parts.TEST
    yield table.filter(tested)
    table = table.filter(~tested)
    for index in range(folds):
        columns = dict(zip(table.column_names, table.columns, strict=True))
        columns["part"] = parts.copy(index, parts.split_in(table["part"].to_numpy(), index))
        columns["order"] = columns.get(f"position_{index}", table["order"]).cast(pa.uint64())
        yield pa.table(columns)


def _judge(facts: Facts, job: Job, contents: Contents) -> Iterator[_Plan]:
    rejects.check_budget(job, facts, contents.noun, contents.describe(facts).hints)
    contents.split.check(split_rows(facts))
    if "split error" in facts.values:
        raise DataError(facts.values["split error"])
    names = contents.split.names(split_rows(facts))
    yield _Plan(facts, Shards.plan(facts.extents, job.output, names, facts.rows.total()))


def _plan_file(group: tuple[int, Iterable[Parcel]], shards: Shards) -> list[FilePlan]:
    return [FilePlan(shards.paths[group[0]], group[1], shards.bytes)]


def _finish(plan: _Plan, job: Job, contents: Contents, written: Iterable[str], rejected: Iterable[Parcel]) -> list[str]:
    facts, shards = plan
    by_path = {file.path: file for file in (DataFile(*json.loads(line)) for line in written)}
    files = {by_path[path]: part for path, part in zip(shards.paths, shards.part_of, strict=True) if path in by_path}
    described = contents.describe(facts)
    texts = {schema.NAME: schema.schema_text(described.features), **described.side_files}
    side_files = {name: write_file(job.folder, name, [data], data.count(b"\n")) for name, data in texts.items()}
    lines = rejects.rejected_lines(job, facts, [parcel.table() for parcel in rejected])
    side_files[rejects.NAME] = write_file(job.folder, rejects.NAME, lines, facts.rejected.total())
    publish.stage(job.folder, manifest_of(job, contents, facts, described, files, side_files))
    return [job.folder]
