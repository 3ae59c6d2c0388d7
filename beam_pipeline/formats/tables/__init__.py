"""Delimited text, JSON Lines, Parquet and plain lines, as people save them.

One worker surveys a file, which settles its dialect and cuts it into spans. Any worker can then read any span.
"""

from beam_pipeline.formats.tables.columns import ColumnSource, ColumnSpec, read_columns, survey_columns
from beam_pipeline.formats.tables.lines import LineSource, read_lines, survey_lines
from beam_pipeline.formats.tables.text import Span
from beam_pipeline.formats.tables.values import parse_labels

__all__ = [
    "ColumnSource",
    "ColumnSpec",
    "LineSource",
    "Span",
    "parse_labels",
    "read_columns",
    "read_lines",
    "survey_columns",
    "survey_lines",
]
