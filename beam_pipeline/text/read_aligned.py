"""Line i of one file with line i of another. Each is read in its own spans, and blocks of lines meet in a shuffle."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.engine.batching import together
from beam_pipeline.engine.grouping import Group, Keyed, slices
from beam_pipeline.engine.steps import FlatMapTo, Gather, Tables
from beam_pipeline.errors import DataError
from beam_pipeline.job import schemas
from beam_pipeline.job.counts import Warnings
from beam_pipeline.job.job import LINE_BITS, Input, Job
from beam_pipeline.job.ledger import REJECTED, FlatMapAndCount, Ledger
from beam_pipeline.job.rejects import reject
from beam_pipeline.job.roles import INPUT_ROLES, Role
from beam_pipeline.reading import steps as read
from beam_pipeline.reading.steps import DealSpans, Surveyed, SurveyFiles, count_read, with_origin
from beam_pipeline.records import strings
from beam_pipeline.records.strings import BYTES
from beam_pipeline.tables.lines import SurveyedLines, read_lines, survey_lines
from beam_pipeline.tables.rows import TextOptions
from beam_pipeline.tables.text import Span
from beam_pipeline.text.codecs import SIDES
from beam_pipeline.text.counts import TextCounts
from beam_pipeline.text.tokens import stripped

_BLOCK_BYTES, _BLOCK_LINES = 2 << 20, 1 << 16


@dataclass(frozen=True)
class _Side:
    """One file of a pair. `pair` is the number of the pair's first, and `earlier` counts the lines of earlier pairs."""

    lines: SurveyedLines
    spans: tuple[Span, ...]
    pair: int
    block: int
    earlier: int


class ReadAligned(beam.PTransform):
    """Like ReadRows, with the columns `source` and `target`, from flags such as input-source and input-target."""

    def __init__(self, job: Job, ledger: Ledger, text: Mapping[str, TextOptions]) -> None:
        super().__init__()
        self._ledger = ledger
        self._job, self._text = job, text

    def expand(self, begin: beam.pvalue.PBegin) -> Tables:
        job, text = self._job, self._text

        def survey(found: Input, size: int) -> SurveyedLines:
            return survey_lines(found.file, f"--{_flag(found)}", text[_flag(found)], size)

        files = begin | SurveyFiles(job, [f"{flag}-{side}" for flag in text for side in SIDES], survey)
        spans = files | Gather() | "Match" >> FlatMapTo(Any, _match) | DealSpans()
        blocks = (
            spans | "Read" >> FlatMapAndCount(self._ledger, _read, job, gives=Keyed) | "ByBlock" >> beam.GroupByKey()
        )
        return blocks | "Pair" >> FlatMapAndCount(self._ledger, _pair, job, schema=schemas.ROWS, also=[REJECTED])


def _flag(found: Input) -> str:
    """The flag as the user gave it, without the side."""
    return found.flag.rpartition("-")[0]


def _match(surveyed: Iterable[Surveyed]) -> Iterator[Surveyed]:
    files = sorted((each for some in surveyed for each in some), key=lambda each: each[0].number)
    for flag in INPUT_ROLES:
        sources, targets = ([each for each in files if each[0].flag == f"{flag}-{side}"] for side in SIDES)
        if len(sources) != len(targets):
            raise DataError(
                f"--{flag} matches {len(sources)} source and {len(targets)} target files. Each needs one of its own."
            )
        earlier = 0
        for (first, one), (second, other) in zip(sources, targets, strict=True):
            if one.lines != other.lines:
                raise DataError(
                    f"{first.shown} has {one.lines:,} lines and {second.shown} has {other.lines:,}. Line i of one "
                    "goes with line i of the other, so they must be equally long. Look for a lost or broken line."
                )
            block = min(_BLOCK_LINES, 1 + _BLOCK_BYTES * one.lines // (1 + first.file.size + second.file.size))
            for found, lines in ((first, one), (second, other)):
                yield [(found, _Side(replace(lines, spans=()), lines.spans, first.number, block, earlier))]
            earlier += one.lines


def _read(spans: list[read.Span], job: Job) -> Iterator[Keyed | Warnings]:
    ((found, side, span),) = spans
    yield Warnings(set(side.lines.warnings))
    for rows in read_lines(side.lines, span):
        for table in (rows.table, rows.rejected):
            lines = table["line"].to_numpy()
            columns = {
                "text": table["text"].cast(BYTES),
                "detail": table["detail"] if table is rows.rejected else pa.nulls(len(table), pa.string()),
                "index": side.earlier + lines - 1,
            }
            table = with_origin(pa.table(columns), INPUT_ROLES[_flag(found)], found.row_ids(lines))
            yield from slices(table, (side.pair << LINE_BITS) + (lines - 1) // side.block, job.shuffling)


def _pair(group: Group, job: Job) -> Iterator[Any]:
    both = together(group[1]).sort_by("row")  # a source's number is below its target's
    source, target = both[: len(both) // 2], both[len(both) // 2 :]
    if not source["index"].equals(target["index"]):
        raise DataError("an input changed during the run. Run again when it is complete.")
    bad = np.zeros(len(source), bool)
    for side in (source, target):
        faulty = side["detail"].is_valid().to_numpy() & ~bad
        rows, bad = side.filter(faulty), bad | faulty
        yield from reject(job, rows["row"].to_numpy(), rows.append_column("reason", pa.repeat("bad_row", len(rows))))
    filled = np.sum([strings.sizes(stripped(side["text"])) > 0 for side in (source, target)], axis=0)
    yield count_read(int((bad | (filled > 0)).sum()), Role(source["role"][0].as_py()))
    yield TextCounts(one_sided=int((~bad & (filled == 1)).sum()))
    pairs = source.drop_columns(["text", "detail"])
    for name, side in zip(SIDES, (source, target), strict=True):
        pairs = pairs.append_column(name, side["text"])
    yield pairs.filter(~bad & (filled > 0))
