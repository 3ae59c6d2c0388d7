"""Rows of raw text: columns of a table with a label, or the fields of a line."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline import storage
from beam_pipeline.formats import strings
from beam_pipeline.formats.rows import Rows, TextOptions, rejected_rows
from beam_pipeline.formats.strings import BYTES
from beam_pipeline.formats.tables import values
from beam_pipeline.formats.tables.batch import mask
from beam_pipeline.formats.tables.columns import ColumnSource, ColumnSpec, read_batches, survey_columns
from beam_pipeline.formats.tables.lines import LineSource, read_lines, survey_lines
from beam_pipeline.formats.tables.text import Span


@dataclass(frozen=True)
class LabelledTexts:
    """A table's rows as the text columns `names` and `label`. Only --test-input may lack the label."""

    names: tuple[str, ...]
    columns: tuple[str, ...] | None
    label_type: str  # int, float or text

    def survey(self, file: storage.File, flag: str, options: TextOptions, span_bytes: int) -> ColumnSource:
        count, numeric = len(self.names) + 1, self.label_type != "text"
        return survey_columns(
            file, ColumnSpec(flag, options, self.columns, count, numeric, flag == "--test-input"), span_bytes
        )

    def read(self, source: ColumnSource, span: Span) -> Iterator[Rows]:
        for batch in read_batches(source, span):
            batch = replace(batch, columns=dict(zip((*self.names, "label"), batch.columns.values(), strict=False)))
            for name in self.names:
                batch = batch.with_column(name, batch.columns[name].fill_null("").view(BYTES))
            if "label" in batch.columns:
                cells = batch.columns["label"]
                labels = values.parse_labels(cells, self.label_type, source.decimal_comma)
                bad = mask(labels.is_null())
                if self.label_type == "text":  # labels.txt has one a line
                    bad = bad | mask(pc.match_substring_regex(labels, "[\r\n]"))
                batch = batch.with_column("label", labels).reject(bad, "bad_label", self._explain, cells)
            else:
                batch = batch.with_column("label", pa.nulls(len(batch.lines), values.TYPES[self.label_type]))
            yield Rows(batch.table(), batch.rejected())

    def _explain(self, cell: str | None) -> str:
        if self.label_type == "text" and (cell or "").strip(values.SPACES):
            return "the label has a line break"
        return f"the label {values.explain(cell, self.label_type)}"


@dataclass(frozen=True)
class Fields:
    """Each line that is not blank as the columns `names`. With `open_ended`, the last may hold the separator."""

    names: tuple[str, ...]
    separator: str
    open_ended: bool

    def survey(self, file: storage.File, flag: str, options: TextOptions, span_bytes: int) -> LineSource:
        return survey_lines(file, flag, options, span_bytes)

    def read(self, source: LineSource, span: Span) -> Iterator[Rows]:
        wanted = len(self.names)
        for rows in read_lines(source, span):
            table = rows.table.filter(pc.not_equal(pc.utf8_trim_whitespace(rows.table["text"]), ""))
            splits = wanted - 1 if self.open_ended else None
            fields = pc.split_pattern(strings.whole(table["text"]), self.separator, max_splits=splits)
            counts = pc.list_value_length(fields).to_numpy()
            good = counts == wanted
            misfits = rejected_rows(
                (row["line"], "bad_row", row["text"], f"expected {wanted} fields around {self.separator!r}, found {n}")
                for row, n in zip(table.filter(~good).to_pylist(), counts[~good].tolist(), strict=True)
            )
            cells = fields.filter(good).flatten().view(BYTES)
            columns = {name: cells.take(np.arange(place, len(cells), wanted)) for place, name in enumerate(self.names)}
            yield Rows(
                pa.table({**columns, "line": table["line"].filter(good)}), pa.concat_tables([rows.rejected, misfits])
            )
