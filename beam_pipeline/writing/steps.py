"""Writing records as a dataset: judge the run, plan the shards, write them, and stage the manifest."""

import functools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.dataset import parts, publish, schema
from beam_pipeline.dataset.files import write_file
from beam_pipeline.dataset.manifest import DataFile
from beam_pipeline.engine.batching import with_columns
from beam_pipeline.engine.grouping import Group, GroupTables
from beam_pipeline.engine.steps import Branches, FlatMapTables, FlatMapTo, branches, flattened, on_each
from beam_pipeline.errors import DataError
from beam_pipeline.job import rejects, schemas
from beam_pipeline.job.counts import RowCounts, Totals
from beam_pipeline.job.job import Job
from beam_pipeline.job.ledger import REJECTED, AddUpCounts, FlatMapAndCount, Ledger
from beam_pipeline.job.provenance import with_provenance
from beam_pipeline.records import strings, tfrecord
from beam_pipeline.records.framing import OVERHEAD
from beam_pipeline.records.strings import BYTES
from beam_pipeline.writing import fetch, shards
from beam_pipeline.writing.manifest import Contents, judge_split, manifest_of, split_rows
from beam_pipeline.writing.pieces import Piece, pieces_of
from beam_pipeline.writing.shards import Extent, PartCounts, Shards
from beam_pipeline.writing.sink import FilePlan, WriteFiles


class _Plan(NamedTuple):
    totals: Totals
    shards: Shards


class _Placed(NamedTuple):
    place: tuple[int, int]  # within its shard
    piece: Piece


class WriteRecords(beam.PTransform):
    """From tables of schemas.RECORDS to the run's folder, once its manifest is staged there.

    The manifest has the counts and the rejected rows that are in the ledger.
    """

    def __init__(self, job: Job, ledger: Ledger, contents: Contents) -> None:
        super().__init__()
        self._job, self._ledger, self._contents = job, ledger, contents

    @beam.typehints.no_annotations
    def expand(self, given: Branches) -> beam.PCollection[str]:
        job, ledger, contents = self._job, self._ledger, self._contents
        folds, pipeline = contents.split.folds, branches(given)[0].pipeline
        if not folds and job.output.layout == "copies":  # only the data can tell how many copies to make
            earlier = pipeline | "EarlierTotals" >> AddUpCounts(ledger)
            settled = earlier | "Folds" >> FlatMapTo(int, lambda each: [contents.settled(each).folds])
            folds = beam.pvalue.AsSingleton(settled, 0)
        measure = functools.partial(FlatMapAndCount, ledger, _measure, job, folds, schema=schemas.RECORDS)
        records = flattened(on_each(given, "Measure", measure), "Records")
        totals = pipeline | "Totals" >> AddUpCounts(ledger, last=True)
        plan = totals | "Judge" >> FlatMapTo(Any, _judge, job, contents)
        files = beam.pvalue.AsSingleton(plan | "Shards" >> FlatMapTo(Any, lambda found: [found.shards]))

        pieces = records | "ByPiece" >> GroupTables(job.shuffling, lambda found: found, files)
        saved = pieces | "Sort" >> FlatMapTo(Any, _sort, job, files)
        waits = []
        if not job.reads_by_offset:
            requests = saved | "Requests" >> FlatMapTables(lambda each: each[2:], schema=schemas.REQUESTS)
            waits.append(beam.pvalue.AsIter(requests | fetch.FetchValues(job)))
        by_shard = (
            saved | "Pieces" >> FlatMapTo(tuple[int, Any], lambda each: [each[:2]]) | "ByShard" >> beam.GroupByKey()
        )
        written = by_shard | "PlanFiles" >> FlatMapTo(Any, _plan_files, job, files, *waits) | WriteFiles(job)

        entered = [(tag, each) for tag in (REJECTED, *contents.side_files) for each in ledger[tag]]
        tags, tables = [tag for tag, _ in entered], [beam.pvalue.AsIter(each) for _, each in entered]
        return plan | "Finish" >> FlatMapTo(str, _finish, job, contents, beam.pvalue.AsIter(written), tags, *tables)


def _measure(table: pa.Table, job: Job, folds: int) -> Iterator[pa.Table | PartCounts]:
    """Sorts the records too, and leaves out the columns that no later step needs."""
    counts = _count_parts(table)
    for copy in _copies(table, folds) if job.output.layout == "copies" else [table]:
        copy = shards.sorted_records(copy.select(shards.with_later_sides(copy, *schemas.RECORDS.names)))
        sizes, order = shards.framed_sizes(copy), copy["order"].to_numpy()
        if sizes.max(initial=0) - OVERHEAD > tfrecord.MAX_RECORD:
            raise DataError(f"a record would have {sizes.max():,} bytes, and the limit is {tfrecord.MAX_RECORD:,}.")
        for part, start, stop in strings.runs(copy["part"].to_numpy()):
            ends = int(order[start]), int(order[stop - 1])
            counts.extents[part] = Extent(int(sizes[start:stop].sum()), copy[start:stop].nbytes, *ends)
        yield copy
    yield counts


def _count_parts(table: pa.Table) -> PartCounts:
    encoded = strings.whole(table["part"]).dictionary_encode()
    distinct, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    counts = PartCounts(Counter(dict(zip(distinct, np.bincount(codes).tolist(), strict=True))))
    if "label" in table.column_names and table["label"].type != BYTES:
        sums = np.bincount(codes, table["label"].fill_null(0).to_numpy())
        counts.label_sums = dict(zip(distinct, sums.tolist(), strict=True))
    return counts


def _copies(table: pa.Table, folds: int) -> Iterator[pa.Table]:
    """The rows of `test`, and then all other rows once for each fold."""
    tested = table["part"].to_numpy() == parts.TEST
    yield table.filter(tested)
    table = table.filter(~tested)
    for index in range(folds):
        order = table[name if (name := f"position_{index}") in table.column_names else "order"].cast(pa.uint64())
        yield with_columns(table, part=parts.copy(index, parts.split_in(table["part"].to_numpy(), index)), order=order)


def _judge(totals: Totals, job: Job, contents: Contents) -> Iterator[_Plan]:
    """Ends a run that must fail, before any data file is written."""
    records = totals[PartCounts].rows.total()
    if contents.has_own_steps:
        lost = totals[RowCounts].read.total() - totals[rejects.Rejections].rows - records
        totals = Totals().add(totals).add(RowCounts(filtered=max(lost, 0), generated=max(-lost, 0)))
    rejects.check_budget(job, totals, records, contents.noun, contents.describe(totals).hints)
    contents.split.check(split_rows(totals))
    judge_split(contents, totals)
    yield _Plan(totals, Shards.plan(totals[PartCounts], job, contents.settled(totals).names(split_rows(totals))))


def _sort(group: Group, job: Job, plan: Shards) -> Iterator[tuple[int, _Placed, pa.Table | None]]:
    for index, (piece, requests) in enumerate(pieces_of(list(group[1]), job)):
        yield plan.shard_of[group[0]], _Placed((group[0], index), piece), requests


def _plan_files(group: tuple[int, Iterable[_Placed]], job: Job, plan: Shards, *_packs: object) -> Iterator[FilePlan]:
    """The packs are a side input only so that this step waits for them."""
    shard, pieces = group[0], [each.piece for each in sorted(group[1])]
    bounds = strings.bounds_of(np.array([piece.records for piece in pieces])).tolist()
    paths = plan.files_of(shard, bounds[-1], sum(piece.bytes for piece in pieces), job.output.shard_size)
    for index, path in enumerate(paths):
        first, last = (bounds[-1] * each // len(paths) for each in (index, index + 1))
        ranges = [
            (piece, max(first - start, 0), min(last - start, piece.records))
            for piece, start in zip(pieces, bounds, strict=False)
            if start < last and start + piece.records > first
        ]
        yield FilePlan(shard, path, ranges, plan.bytes)


def _finish(
    plan: _Plan, job: Job, contents: Contents, written: Iterable[str], tags: list[str], *entered: Iterable[pa.Table]
) -> list[str]:
    totals, shards = plan
    tables = defaultdict[str, list[pa.Table]](list)
    for tag, each in zip(tags, entered, strict=True):
        tables[tag] += filter(len, each)
    files = {DataFile(*fields): shards.part_of[shard] for shard, *fields in sorted(map(json.loads, written))}
    described = contents.describe(totals)
    texts = {schema.NAME: schema.schema_text(described.features), **described.side_files}
    side_files = {name: write_file(job.folder, name, [data], data.count(b"\n")) for name, data in texts.items()}
    lines = rejects.rejected_lines(job, totals, tables[REJECTED])
    side_files[rejects.NAME] = write_file(job.folder, rejects.NAME, lines, totals[rejects.Rejections].reasons.total())
    for name, render in contents.side_files.items():
        if found := render(job, totals, tables[name]):
            side_files[name] = write_file(job.folder, name, *found)
    manifest = manifest_of(job, contents, totals, described, files, side_files)
    publish.stage(job.folder, with_provenance(job, totals, manifest))
    return [job.folder]
