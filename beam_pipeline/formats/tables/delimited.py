"""Surveying and reading CSV, TSV and their kin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from beam_pipeline.errors import DataError
from beam_pipeline.formats import strings
from beam_pipeline.formats.rows import TextOptions
from beam_pipeline.formats.strings import Array
from beam_pipeline.formats.tables.batch import TEXT, Batch
from beam_pipeline.formats.tables.cells import split
from beam_pipeline.formats.tables.delimiter import detect_delimiter, given_delimiter
from beam_pipeline.formats.tables.encoding import is_clean, stray_lines
from beam_pipeline.formats.tables.header import Expected
from beam_pipeline.formats.tables.layout import Layout, find_layout
from beam_pipeline.formats.tables.names import MAX_COLUMNS, by_position, check_width, option
from beam_pipeline.formats.tables.quotes import NO_QUOTES, EndlessQuote, find_quotes, whole_rows
from beam_pipeline.formats.tables.sample import first_lines, sample
from beam_pipeline.formats.tables.scan import Scan
from beam_pipeline.formats.tables.table import Table, Wanted
from beam_pipeline.formats.tables.text import Chunk, Span, Text, chunks, from_line, line_ends
from beam_pipeline.formats.tables.values import decimal_commas


@dataclass(frozen=True, kw_only=True)
class Delimited(Table):
    """With `spaced`, a space follows each separator."""

    text: Text
    layout: Layout
    delimiter: str
    quoting: bool
    spaced: bool

    def read(self, span: Span, wanted: Wanted) -> Iterator[Batch]:
        source = from_line(chunks(self.text, span), self.layout.top)
        pieces = whole_rows(self.text, source, self.delimiter) if self.quoting else ((c, NO_QUOTES) for c in source)
        width = max(wanted.columns.values(), default=0) + 1 if wanted.ragged else len(self.names)
        unclosed = f"a quote is not closed; if quotes are text, pass {option(self.text.flag, 'quoting', 'no')}"
        for chunk, quotes in pieces:
            cells = split(chunk, self.delimiter, quotes, self.spaced)
            misfits = cells.counts < width
            if not wanted.ragged:
                misfits |= cells.overflows(width, None if wanted.padded else self.layout.widest)
            batch, good = Batch({}, cells.lines, cells.show), cells.lines >= self.layout.body
            batch = batch.without(~good)
            for bad, detail in (
                (cells.rows_at(stray_lines(chunk.data)), self.text.stray),
                (cells.rows_at(quotes.broken), unclosed),
                (misfits, f"expected {width} cells, found {{}}".format),
            ):
                batch, good = batch.reject(bad[good], wanted.reason, detail, pa.array(cells.counts[good])), good & ~bad
            found = {name: cells.take(cells.firsts[good] + at).view(TEXT) for name, at in wanted.columns.items()}
            yield Batch(found, batch.lines, cells.show, batch.faults)


def survey_delimited(scan: Scan, options: TextOptions, expected: Expected) -> Delimited:
    text, head = scan.text, first_lines(scan.head)
    try:
        if options.delimiter is None:
            delimiter = detect_delimiter(text, head, options.quoting, expected.names)
        else:
            delimiter = given_delimiter(options.delimiter)
        rows = sample(head, delimiter, options.quoting is not False)
        layout = find_layout(text, rows, options.header, expected)
    except DataError:
        if len(strays := stray_lines(head)):  # the wrong encoding explains any other doubt
            raise text.wrong_encoding(head.count(b"\n", 0, strays[0]) + 1) from None
        raise
    filled = {len(layout.names)}
    if not layout.header and layout.widest > len(layout.names) and expected.numeric is None:
        scan.chunks = _note_late_cells(scan.chunks, delimiter, layout, filled)
    quoting, continued = _settle_quoting(scan, delimiter, layout.top, options.quoting)
    spans = scan.finish(continued)
    if not quoting and b'"' in head:
        rows = sample(head, delimiter, False)
        layout = find_layout(text, rows, options.header, expected)
    check_width(text.file.path, len(layout.names))
    header, sign = head.split(b"\n")[layout.top - 1].rstrip() if layout.header else b"", delimiter.encode()
    if not is_clean(header):
        raise text.wrong_encoding(layout.top)
    late = max(filled) if len(filled) > 1 else 0
    return Delimited(
        spans=spans,
        names=layout.names if layout.header else by_position(max(len(layout.names), late)),
        warnings=(*scan.warnings, *layout.warnings),
        header=layout.header,
        decimal_commas=decimal_commas([row.cells for row in rows], delimiter),
        text=text,
        layout=layout,
        delimiter=delimiter,
        quoting=quoting,
        spaced=delimiter not in "\t " and 0 < header.count(sign + b" ") == header.rstrip(sign).count(sign),
    )


def _note_late_cells(source: Iterator[Chunk], delimiter: str, layout: Layout, filled: set[int]) -> Iterator[Chunk]:
    """Without a header, only the whole file can tell a last column that is seldom filled from a trailing separator."""
    for chunk in source:
        cells = split(chunk, delimiter, find_quotes(chunk.data, delimiter))
        firsts = cells.firsts[(cells.counts == layout.widest) & (cells.lines >= layout.top)]
        for index in range(max(filled), min(layout.widest, MAX_COLUMNS)):
            if strings.flat(cells.take(firsts + index))[0].max(initial=0) > 32:
                filled.add(index + 1)
        yield chunk


def _settle_quoting(scan: Scan, delimiter: str, top: int, given: bool | None) -> tuple[bool, set[int]]:
    """Whether quotes are CSV quoting, and the lines where the file must not be cut because a cell goes on."""
    if given is False:
        return False, set()
    on_trial, doubt = given is None and delimiter in "\t ", 0
    continued: set[int] = set()
    try:
        for chunk, quotes in whole_rows(scan.text, from_line(scan.chunks, top), delimiter):
            if on_trial and not quotes.regular:
                return False, set()
            if len(quotes.opens):
                ends = line_ends(chunk.data)
                inside = np.flatnonzero(quotes.cover(ends))
                continued |= scan.cuts.keys() & (chunk.first_line + 1 + inside).tolist()
                if on_trial and len(inside) and not doubt:
                    doubt = _rows_in_a_cell(chunk.data, ends, inside, chunk.first_line, delimiter)
    except EndlessQuote:
        if on_trial:
            return False, set()
        raise
    if doubt:
        scan.warnings.append(
            f"{scan.text.file.path}:{doubt}: a quoted cell runs over lines that look like rows of their own. "
            f"If the quotes are text, pass {option(scan.text.flag, 'quoting', 'no')}."
        )
    return True, continued


def _rows_in_a_cell(data: bytes, ends: Array, inside: Array, first_line: int, delimiter: str) -> int:
    """The first line that ends inside quotes and has as many separators as the next, or 0."""
    counts = np.add.reduceat(np.frombuffer(data, np.uint8) == ord(delimiter), np.r_[0, ends[:-1] + 1], dtype=np.int64)
    usual = np.bincount(counts).argmax()
    alike = inside[(counts[inside] == usual) & (counts[inside + 1] == usual)]
    return first_line + int(alike[0]) if len(alike) and usual else 0
