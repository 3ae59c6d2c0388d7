"""Delimited text as rows of cells, found with array operations.

pyarrow.csv gives no line numbers, takes no ragged rows, and ends a line at any CR, so it cannot do this job.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.records import strings
from beam_pipeline.records.strings import Array
from beam_pipeline.tables.batch import excerpt, mask
from beam_pipeline.tables.quotes import QUOTE, Quotes
from beam_pipeline.tables.text import LF, Chunk


@dataclass(frozen=True)
class Cells:
    """Cell i is data[starts[i]:stops[i]]. Row r has `counts[r]` cells from `firsts[r]` on; empty rows are left out."""

    data: bytes
    starts: Array
    stops: Array
    firsts: Array
    counts: Array
    row_starts: Array
    row_stops: Array
    lines: Array
    quoted: Array | None

    def take(self, cells: Array) -> strings.Strings:
        """The content of these cells, whose indices rise."""
        found = strings.pick(self.data, self.starts[cells], self.stops[cells])
        if self.quoted is None or not (strings.flat(found)[0] == QUOTE).any():
            return found
        return pc.if_else(pa.array(self.quoted[cells]), pc.replace_substring(found, '""', '"'), found)

    def rows_at(self, offsets: Array) -> Array:
        """Which rows hold any of these rising offsets."""
        if not len(offsets):
            return np.zeros(len(self.lines), bool)
        return np.searchsorted(offsets, self.row_starts) < np.searchsorted(offsets, self.row_stops)

    def show(self, lines: Array) -> list[str]:
        rows = np.searchsorted(self.lines, lines)
        bounds = zip(self.row_starts[rows].tolist(), self.row_stops[rows].tolist(), strict=True)
        return [excerpt(self.data[start:stop]) for start, stop in bounds]

    def overflows(self, width: int, widest: int | None) -> Array:
        """Which rows have more than `width` cells, other than empty ones up to `widest`."""
        over = self.counts > width
        if len(rows := np.flatnonzero(over)):
            printed = np.r_[np.int32(0), np.cumsum(np.frombuffer(self.data, np.uint8) > 32, dtype=np.int32)]
            filled = np.r_[np.int32(0), np.cumsum(printed[self.stops] > printed[self.starts], dtype=np.int32)]
            over[rows] = filled[self.firsts[rows] + self.counts[rows]] > filled[self.firsts[rows] + width]
        return over if widest is None else over | (self.counts > widest)


def split(chunk: Chunk, delimiter: str, quotes: Quotes, spaced: bool = False) -> Cells:
    """With `spaced`, a space after a separator is part of the separator."""
    data, view = chunk.data, np.frombuffer(chunk.data, np.uint8)
    marks = (view == ord(delimiter)) | (view == LF)
    if delimiter == " ":
        marks |= view == ord("\t")
    stops = np.flatnonzero(marks).astype(np.int32)
    lines = chunk.first_line + np.arange(chunk.lines)
    if len(quotes.opens):
        outside = ~_inside(len(view), quotes)[stops]
        lines = lines[np.r_[True, outside[view[stops] == LF][:-1]]]
        stops = stops[outside]
    starts = np.r_[np.int32(0), stops[:-1] + 1]
    lasts = np.flatnonzero(view[stops] == LF)
    firsts = np.r_[0, lasts[:-1] + 1]
    row_starts, row_stops, counts = starts[firsts], stops[lasts], lasts + 1 - firsts
    if delimiter == " ":  # a run of spaces is one separator
        filled = stops > starts
        counts = np.add.reduceat(filled, firsts, dtype=np.int64)
        starts, stops, firsts = starts[filled], stops[filled], strings.bounds_of(counts)[:-1]
    elif spaced:
        starts += (view[starts] == ord(" ")) & (view[starts - 1] != LF)
    quoted = None
    if len(quotes.opens):
        cells, quoted = np.searchsorted(stops, quotes.opens), np.zeros(len(stops), bool)
        starts[cells], stops[cells], quoted[cells] = quotes.opens + 1, quotes.closes, True
    rows = _filled_rows(data, row_starts, row_stops, delimiter, quoted is not None)
    return Cells(
        data, starts, stops, firsts[rows], counts[rows], row_starts[rows], row_stops[rows], lines[rows], quoted
    )


def _inside(size: int, quotes: Quotes) -> Array:
    edges = np.zeros(size, bool)
    edges[quotes.opens] = edges[quotes.closes] = True
    return np.logical_xor.accumulate(edges)


def _filled_rows(data: bytes, starts: Array, stops: Array, delimiter: str, quoting: bool) -> Array | slice:
    """Spreadsheets save an empty row as separators alone."""
    blanks = " \t\r\n\x1a" + delimiter
    suspect = np.zeros(256, bool)
    suspect[list(blanks.encode() + b'"')] = True
    rows = np.flatnonzero(suspect[np.frombuffer(data, np.uint8)[starts]])
    if not len(rows):
        return slice(None)
    blank = f"[ \t\r\x1a{re.escape(delimiter) if delimiter.strip() else ''}]"
    pattern = f'^(?:(?:"")?{blank})*(?:"")?$' if quoting else f"^{blank}*$"
    filled = np.ones(len(starts), bool)
    filled[rows] = ~mask(pc.match_substring_regex(strings.pick(data, starts[rows], stops[rows]), pattern))
    return filled
