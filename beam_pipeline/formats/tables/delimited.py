"""Surveying and reading CSV, TSV and their kin."""

import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from beam_pipeline.errors import DataError
from beam_pipeline.formats import strings
from beam_pipeline.formats.rows import TextOptions
from beam_pipeline.formats.strings import Array
from beam_pipeline.formats.tables.batch import TEXT, Batch, Fault
from beam_pipeline.formats.tables.cells import Cells, split
from beam_pipeline.formats.tables.delimiter import detect_delimiter, given_delimiter
from beam_pipeline.formats.tables.encoding import is_clean, stray_lines
from beam_pipeline.formats.tables.header import Expected
from beam_pipeline.formats.tables.layout import Layout, find_layout
from beam_pipeline.formats.tables.names import MAX_COLUMNS, by_position, check_width, option
from beam_pipeline.formats.tables.quotes import NO_QUOTES, EndlessQuote, find_quotes, whole_rows
from beam_pipeline.formats.tables.sample import first_lines, sample
from beam_pipeline.formats.tables.scan import Scan
from beam_pipeline.formats.tables.text import MAX_LINE, Chunk, Span, Text, chunks, from_line, line_ends
from beam_pipeline.formats.tables.values import decimal_commas


@dataclass(frozen=True)
class Delimited:
    """`top`, `body` and `widest` are as in `Layout`. With `spaced`, a space follows each separator."""

    text: Text
    spans: tuple[Span, ...]
    names: tuple[str, ...]
    warnings: tuple[str, ...]
    size: int
    delimiter: str
    quoting: bool
    header: bool
    spaced: bool
    top: int
    body: int
    widest: int
    decimal_commas: frozenset[int]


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
        scan.check_encoding()  # the wrong encoding explains any other doubt
        raise
    late = _LateCells(delimiter, layout)
    if not layout.header and layout.widest > len(layout.names) and expected.numeric is None:
        scan.chunks = late.watch(scan.chunks)
    quoting, continued = _settle_quoting(scan, delimiter, layout.top, options.quoting)
    spans = scan.finish(continued)
    if not quoting and b'"' in head:
        rows = sample(head, delimiter, False)
        layout = find_layout(text, rows, options.header, expected)
    check_width(text.file.path, len(layout.names))
    if layout.header and not is_clean(head.split(b"\n")[layout.top - 1]):
        raise scan.wrong_encoding()
    names = layout.names if layout.header else by_position(max(len(layout.names), late.width))
    return Delimited(
        text,
        spans,
        names,
        (*scan.warnings, *layout.warnings),
        scan.size,
        delimiter,
        quoting,
        layout.header,
        layout.header and _is_spaced(head, delimiter, layout.top),
        layout.top,
        layout.body,
        layout.widest,
        decimal_commas([row.cells for row in rows], delimiter),
    )


def _is_spaced(head: bytes, delimiter: str, top: int) -> bool:
    header, sign = head.split(b"\n")[top - 1].rstrip(), delimiter.encode()
    return delimiter not in "\t " and 0 < header.count(sign + b" ") == header.rstrip(sign).count(sign)


class _LateCells:
    """Without a header, only the whole file can tell a last column that is seldom filled from a trailing separator."""

    def __init__(self, delimiter: str, layout: Layout) -> None:
        self._delimiter, self._layout, self.width = delimiter, layout, 0

    def watch(self, source: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in source:
            cells = split(chunk, self._delimiter, find_quotes(chunk.data, self._delimiter))
            firsts = cells.firsts[(cells.counts == self._layout.widest) & (cells.lines >= self._layout.top)]
            for index in range(max(self.width, len(self._layout.names)), min(self._layout.widest, MAX_COLUMNS)):
                if strings.flat(cells.take(firsts + index))[0].max(initial=0) > 32:
                    self.width = index + 1
            yield chunk


def _settle_quoting(scan: Scan, delimiter: str, top: int, given: bool | None) -> tuple[bool, set[int]]:
    """Whether quotes are CSV quoting, and the lines where the file must not be cut because a cell goes on."""
    if given is False:
        return False, set()
    on_trial = given is None and delimiter in "\t "
    continued: set[int] = set()
    doubt = 0
    try:
        for chunk, quotes in whole_rows(from_line(scan.chunks, top), delimiter):
            if on_trial and not quotes.regular:
                return False, set()
            if len(quotes.opens):
                ends = line_ends(chunk.data)
                inside = np.flatnonzero(quotes.cover(ends))
                cuts = scan.cut_lines[bisect.bisect(scan.cut_lines, chunk.first_line) :]
                continued.update(np.intersect1d(chunk.first_line + 1 + inside, cuts).tolist())
                if on_trial and len(inside) and not doubt:
                    doubt = _rows_in_a_cell(chunk.data, ends, inside, chunk.first_line, delimiter)
    except EndlessQuote as error:
        if on_trial:
            return False, set()
        raise _endless(scan.text, error) from None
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


def _endless(text: Text, error: EndlessQuote) -> DataError:
    return DataError(
        f"{text.file.path}:{error.args[0]}: a quote is not closed within {MAX_LINE:,} bytes, the limit of a row. "
        f"If quotes are text in this file, pass {option(text.flag, 'quoting', 'no')}."
    )


def read_delimited(
    table: Delimited, span: Span, columns: Mapping[str, int], reason: str, ragged: bool = False, padded: bool = False
) -> Iterator[Batch]:
    """These columns, as text. `ragged` rows need only reach them; `padded` ones may end in any empty cells."""
    source = from_line(chunks(table.text, span), table.top)
    pieces = whole_rows(source, table.delimiter) if table.quoting else ((chunk, NO_QUOTES) for chunk in source)
    width = max(columns.values(), default=0) + 1 if ragged else len(table.names)
    unclosed = f"a quote is not closed; if quotes are text, pass {option(table.text.flag, 'quoting', 'no')}"
    try:
        for chunk, quotes in pieces:
            cells = split(chunk, table.delimiter, quotes, table.spaced)
            good = cells.lines >= table.body
            misfits = cells.counts < width
            if not ragged:
                misfits |= _overflows(cells, width, None if padded else table.widest)
            faults: list[Fault] = []
            for bad, detail in (
                (cells.rows_at(stray_lines(chunk.data)), table.text.stray),
                (cells.rows_at(quotes.broken), unclosed),
                (misfits, None),
            ):
                rows = np.flatnonzero(bad & good)
                lines, good[rows] = cells.lines[rows], False
                for line, row, count in zip(
                    lines.tolist(), cells.show(lines), cells.counts[rows].tolist(), strict=True
                ):
                    faults.append((line, reason, row, detail or f"expected {width} cells, found {count}"))
            firsts = cells.firsts[good]
            found = {name: cells.take(firsts + index).view(TEXT) for name, index in columns.items()}
            yield Batch(found, cells.lines[good], cells.show, tuple(faults))
    except EndlessQuote as error:
        raise _endless(table.text, error) from None


def _overflows(cells: Cells, width: int, widest: int | None) -> Array:
    """Which rows have more than `width` cells, other than empty ones up to `widest`."""
    over = cells.counts > width
    if over.any():
        rows = np.flatnonzero(over)
        firsts, lasts = cells.firsts[rows] + width, cells.firsts[rows] + cells.counts[rows]
        printed = np.r_[np.int32(0), np.cumsum(np.frombuffer(cells.data, np.uint8) > 32, dtype=np.int32)]
        filled = np.r_[np.int32(0), np.cumsum(printed[cells.stops] > printed[cells.starts], dtype=np.int32)]
        over[rows] = filled[lasts] > filled[firsts]
    return over if widest is None else over | (cells.counts > widest)
