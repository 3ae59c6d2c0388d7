"""The survey of a table of any format."""

from collections.abc import Callable

from beam_pipeline import storage
from beam_pipeline.formats.rows import TextOptions
from beam_pipeline.formats.tables.delimited import survey_delimited
from beam_pipeline.formats.tables.header import Expected
from beam_pipeline.formats.tables.jsonl import Record, survey_json
from beam_pipeline.formats.tables.kinds import Start, is_json_lines
from beam_pipeline.formats.tables.parquet import survey_parquet
from beam_pipeline.formats.tables.scan import Scan
from beam_pipeline.formats.tables.table import Table


def survey_table(
    file: storage.File,
    start: Start,
    flag: str,
    options: TextOptions,
    span_bytes: int,
    expected: Expected,
    watch: Callable[[int, Record], None] | None = None,
) -> Table:
    """`watch` is shown each line's record, if the file is JSON."""
    if start.kind == "parquet":
        return survey_parquet(file, span_bytes)
    scan = Scan(file, start, flag, options, span_bytes)
    return (
        survey_json(scan, watch) if is_json_lines(file.path, scan.head) else survey_delimited(scan, options, expected)
    )
