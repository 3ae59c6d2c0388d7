"""Reading files in two steps: one worker surveys each file, and then many workers read its spans."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.engine.batching import BATCH, batched, with_columns
from beam_pipeline.engine.steps import FlatMapTo, Spread, Tables, flattened
from beam_pipeline.job import schemas
from beam_pipeline.job.counts import Counts, Notes, RowCounts, Warnings
from beam_pipeline.job.job import Input, Job
from beam_pipeline.job.ledger import REJECTED, FlatMapAndCount, Ledger
from beam_pipeline.job.rejects import reject
from beam_pipeline.job.roles import Role
from beam_pipeline.records import strings
from beam_pipeline.records.strings import Array
from beam_pipeline.runners import progress
from beam_pipeline.tables.account import Account
from beam_pipeline.tables.columnar import LargeRowGroup
from beam_pipeline.tables.matching import Heading, Sides, agree, heading_of, matched
from beam_pipeline.tables.rows import Rows, TextOptions
from beam_pipeline.tables.texts import LabelledTexts

Survey = Callable[[Input, int], Any]  # from a file and a span's size to its survey: a dataclass with `spans`
Surveyed = list[tuple[Input, Any]]  # one file with its survey, or several small ones
_SMALLEST_SPAN, _LARGEST_SPAN = 1 << 20, 1 << 27
_SPANS_A_WORKER = 16
_FILES_AT_ONCE = 256  # in one element, however small they are
_READ_AT_ONCE = 2 << 20  # bytes of rows, which grow on their way to being records


class Span(NamedTuple):
    """A part of a file that one worker reads."""

    input: Input
    surveyed: Any
    span: Any


class SurveyFiles(beam.PTransform):
    """Gives the files of these flags as Surveyed elements."""

    def __init__(self, job: Job, flags: Sequence[str], survey: Survey) -> None:
        super().__init__()
        self._job, self._flags, self._survey = job, flags, survey

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Any]:
        listed = begin | beam.Impulse() | "List" >> FlatMapTo(tuple[int, Any], _list, self._job, self._flags)
        return listed | Spread() | "Survey" >> FlatMapTo(Any, _survey, self._survey, self._job, self._flags)


class DealSpans(beam.PTransform):
    """From Surveyed elements to lists of Spans, dealt to all the workers."""

    def expand(self, surveyed: beam.PCollection[Any]) -> beam.PCollection[Any]:
        return surveyed | "Spans" >> FlatMapTo(tuple[int, Any], _spans) | Spread()


def span_bytes(job: Job, inputs: Sequence[Input]) -> int:
    """Each worker has as many spans as any other, and enough that a slow one can leave some to the rest."""
    share = sum(each.file.size for each in inputs) // job.shuffling.workers + 1
    spans = max(-(-share // _LARGEST_SPAN), min(share // BATCH, _SPANS_A_WORKER))
    return max(-(-share // spans), _SMALLEST_SPAN)


def _list(_: bytes, job: Job, flags: Sequence[str]) -> Iterator[tuple[int, tuple[list[Input], int]]]:
    """Small files go together, so that hundreds of them cost no more elements than one large file."""
    inputs = job.inputs(*flags)
    size = span_bytes(job, inputs)
    weights = np.maximum([each.file.size for each in inputs], size // 2 // _FILES_AT_ONCE)
    for start, stop in strings.slabs(weights, size // 2):
        yield start, (inputs[start:stop], size)


def _survey(listed: tuple[list[Input], int], survey: Survey, job: Job, flags: Sequence[str]) -> Iterator[Surveyed]:
    progress.report("looking at the files")
    files = [(found, survey(found, listed[1])) for found in listed[0]]
    found, surveyed = files[0]
    is_one_group = len(files) == len(surveyed.spans) == 1 and isinstance(surveyed.spans[0], LargeRowGroup)
    # Sharing a group takes more work in all, and more requests to a store, so it is only for a worker that would idle.
    if is_one_group and storage.is_local(found.file.path) and len(job.inputs(*flags)) < job.shuffling.workers:
        files = [(found, dataclasses.replace(surveyed, spans=surveyed.spans[0].in_two()))]
    yield files


def _spans(files: Surveyed) -> Iterator[tuple[int, list[Span]]]:
    spans = []
    for found, surveyed in files:
        bare = dataclasses.replace(surveyed, spans=())
        spans += [Span(found, bare, span) for span in surveyed.spans]
    for index, share in enumerate([spans] if len(files) > 1 else [[span] for span in spans]):
        yield files[0][0].number + (index << 24), share


class Reader(Protocol):
    """A format of rows."""

    def survey(self, found: Input, span_bytes: int) -> Any:
        """What `read` needs to know of the file, with its `spans`."""

    def read(self, found: Input, surveyed: Any, span: Any) -> Iterator[Rows]: ...

    def counts(self, found: Input, surveyed: Any) -> Iterable[Counts]:
        """What the manifest should know of a file."""
        return [Warnings(set(surveyed.warnings))]

    def row_counts(self, found: Input, surveyed: Any, rows: Rows) -> Iterable[Counts]:
        """What it should know of some rows."""
        return ()

    def has_headings(self) -> bool:
        """Whether the files have named columns, which the next three methods match to each other."""
        return False

    def heading(self, surveyed: Any) -> Heading | None:
        return heading_of(surveyed)

    def sides(self, job: Job) -> Sides:
        return Sides()

    def matched(self, surveyed: Any, agreed: dict[Heading, str]) -> Any:
        return matched(surveyed, agreed)


@dataclasses.dataclass(frozen=True)
class _SurveyedFile:
    """A reader's survey of one file, and the spans in it. DealSpans gives each worker the survey and its own span."""

    surveyed: Any
    spans: tuple[Any, ...]


class ReadRows(beam.PTransform):
    """Gives the reader's columns and those of schemas.ROWS, for the files of each flag in `roles`."""

    def __init__(
        self, job: Job, ledger: Ledger, reader: Reader, roles: Mapping[str, Role], schema: pa.Schema = schemas.ROWS
    ) -> None:
        super().__init__()
        self._ledger = ledger
        self._job, self._reader, self._roles, self._schema = job, reader, roles, schema

    def expand(self, begin: beam.pvalue.PBegin) -> Tables:
        job, reader, roles = self._job, self._reader, self._roles

        def survey(found: Input, size: int) -> _SurveyedFile:
            surveyed = reader.survey(found, size)
            return _SurveyedFile(surveyed, surveyed.spans)

        def survey_all(_: bytes, flags: list[str]) -> Iterator[Surveyed]:
            yield [(found, survey(found, found.file.size + 1)) for found in job.inputs(*flags)]

        files = {}
        if flags := [flag for flag, role in roles.items() if role != Role.TEST]:
            files["Read"] = begin | SurveyFiles(job, flags, survey)
        if flags := [flag for flag, role in roles.items() if role == Role.TEST]:
            # One worker reads all of `test`, since its `index` counts through the files.
            files["ReadTest"] = begin | beam.Impulse() | "SurveyTest" >> FlatMapTo(Any, survey_all, flags)
        if reader.has_headings():
            headings = [
                beam.pvalue.AsList(each | f"Headings{name}" >> FlatMapTo(Any, _headings, reader, list(roles)))
                for name, each in files.items()
            ]
            files = {
                name: each | f"Match{name}" >> FlatMapTo(Any, _match, job, reader, *headings)
                for name, each in files.items()
            }
        spans = {
            name: each | (DealSpans() if name == "Read" else "AllSpans" >> FlatMapTo(Any, _all_spans))
            for name, each in files.items()
        }
        tables = [
            each
            | name >> FlatMapAndCount(self._ledger, _read, job, reader, roles, schema=self._schema, also=[REJECTED])
            for name, each in spans.items()
        ]
        return flattened(tuple(tables), "Flatten")


_Placed = tuple[tuple[int, int], Heading, str]  # a file's place in the input, its heading and its path


def _headings(files: Surveyed, reader: Reader, flags: list[str]) -> Iterator[_Placed]:
    seen = set()
    for found, file in files:
        if (heading := reader.heading(file.surveyed)) and heading not in seen:
            seen.add(heading)
            yield (flags.index(found.flag), found.number), heading, found.file.path


def _match(files: Surveyed, job: Job, reader: Reader, *headings: list[_Placed]) -> Iterator[Surveyed]:
    in_order = sorted(each for some in headings for each in some)
    agreed = agree(((heading, path) for _, heading, path in in_order), reader.sides(job))
    yield [(found, _SurveyedFile(reader.matched(file.surveyed, agreed), file.spans)) for found, file in files]


def _all_spans(files: Surveyed) -> Iterator[list[Span]]:
    yield [Span(found, file, span) for found, file in files for span in file.spans]


@dataclasses.dataclass(frozen=True)
class InputReader(Reader):
    """Reads --input, --val-input and --test-input in a format of tables/texts.py or npz.py. `text` is by flag."""

    format: Any
    text: Mapping[str, TextOptions]

    def survey(self, found: Input, span_bytes: int) -> Any:
        return self.format.survey(found.file, f"--{found.flag}", self.text[found.flag], span_bytes)

    def read(self, found: Input, surveyed: Any, span: Any) -> Iterator[Rows]:
        return self.format.read(surveyed, span)

    def has_headings(self) -> bool:
        return isinstance(self.format, LabelledTexts)

    def counts(self, found: Input, surveyed: Any) -> Iterable[Counts]:
        yield Warnings(set(surveyed.warnings))
        if self.has_headings() and (account := Account.of(surveyed)).columns:
            yield Notes({f"--{found.flag}: {account.in_words()}"})

    def row_counts(self, found: Input, surveyed: Any, rows: Rows) -> Iterable[Counts]:
        return [Notes({f"--{found.flag}: lines that repeat the header were passed over."})] if rows.repeats else ()


def with_origin(table: pa.Table, role: Role, row_ids: Array) -> pa.Table:
    return with_columns(table, role=np.full(len(table), role, np.int8), row=row_ids)


def count_read(rows: int, role: Role) -> RowCounts:
    progress.report("reading rows", rows, "rows")
    return RowCounts(read=Counter({role: rows}))


def _read(spans: list[Span], job: Job, reader: Reader, roles: Mapping[str, Role]) -> Iterator[Any]:
    others: list[Any] = []

    def tables() -> Iterator[pa.Table]:
        earlier = 0
        for found, file, span in spans:
            others.extend(reader.counts(found, file.surveyed))
            for rows in reader.read(found, file.surveyed, span):
                lines, bad = rows.table["line"].to_numpy(), rows.rejected["line"].to_numpy()
                others.append(count_read(len(lines) + len(bad), roles[found.flag]))
                others.extend([Warnings(set(rows.warnings)), *reader.row_counts(found, file.surveyed, rows)])
                others.extend(reject(job, found.row_ids(bad), rows.rejected))
                table = with_origin(rows.table.drop_columns("line"), roles[found.flag], found.row_ids(lines))
                yield with_columns(table, index=earlier + rows.places()) if roles[found.flag] == Role.TEST else table
                earlier += rows.count()

    for table in batched(tables(), _READ_AT_ONCE):
        yield from (table, *others)
        others.clear()
    yield from others
