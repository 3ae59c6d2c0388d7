"""The rows of every label file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from beam_pipeline.engine.batching import with_columns
from beam_pipeline.folds.parts import Role
from beam_pipeline.formats.labels import LabelSource, LabelSpec, read_labels, suggests_two_tables, survey_labels
from beam_pipeline.formats.rows import Rows
from beam_pipeline.formats.tables.text import Span
from beam_pipeline.transforms import schemas
from beam_pipeline.transforms.counts import Counts, Warnings
from beam_pipeline.transforms.job import Input, Job
from beam_pipeline.transforms.read import Reader, ReadRows

ROLES = {"labels": Role.MAIN, "extra-labels": Role.EXTRA, "val-labels": Role.VAL, "test-labels": Role.TEST}


class ReadLabels(ReadRows):
    """Gives schemas.LABELS from the files of each flag in `specs`. With `one_table`, all sides share their items."""

    def __init__(self, job: Job, specs: Mapping[str, LabelSpec], one_table: bool) -> None:
        super().__init__(job, _Labels(specs, one_table), {flag: ROLES[flag] for flag in specs}, schemas.LABELS)


@dataclass(frozen=True)
class _Labels(Reader):
    specs: Mapping[str, LabelSpec]
    one_table: bool

    def survey(self, found: Input, span_bytes: int) -> LabelSource:
        return survey_labels(found.file, self.specs[found.flag], span_bytes)

    def read(self, found: Input, source: LabelSource, span: Span) -> Iterator[Rows]:
        for rows in read_labels(source, span):
            if ROLES[found.flag] == Role.TEST and not source.labelled:  # in any other file, such a pair has label 1
                nothing = pa.nulls(len(rows.table), rows.table["label"].type)
                rows = replace(rows, table=with_columns(rows.table, label=nothing))
            yield rows

    def counts(self, found: Input, source: LabelSource) -> Iterator[Counts]:
        yield Warnings(set(source.warnings))
        if self.one_table and (names := source.names) and suggests_two_tables(names):
            yield Warnings(
                {
                    f"the label columns {names[0]!r} and {names[1]!r} sound like ids of two tables, and there is one. "
                    "An id may have found the wrong item. If they are, give the second table with --items-2."
                }
            )
