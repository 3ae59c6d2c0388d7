"""Delimited text, JSON, Parquet, Arrow, workbooks and plain lines, as people save them.

One worker surveys a file, which settles its dialect and cuts it into spans. Any worker can then read any span.
"""

from beam_pipeline.formats.tables.lines import LineSource, read_lines, survey_lines
from beam_pipeline.formats.tables.text import Span

__all__ = ["LineSource", "Span", "read_lines", "survey_lines"]
