"""The one pass that a survey makes over a text: it counts lines and finds places to cut."""

import itertools
from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.tables import encoding, json_array, sheets
from beam_pipeline.tables.kinds import Start
from beam_pipeline.tables.rows import TextOptions
from beam_pipeline.tables.text import Chunk, Span, Text, blocks, cut_lines, line_ends

_CUTS_A_SPAN = 8  # spare ones, since those inside a quoted cell cannot be used


class Scan:
    """Look at `head`, go through `chunks` if need be, and then call `finish`. `cuts` maps lines to their offsets.

    For a `table`, a JSON array is read as the lines of its elements.
    """

    def __init__(
        self, file: storage.File, start: Start, flag: str, options: TextOptions, span_bytes: int, table: bool = False
    ) -> None:
        given = encoding.canonical(options.encoding or encoding.UTF8)
        text = Text(file, flag, start.compression, *encoding.marked(start.head) or (given, 0))
        self.warnings = sheets.check_workbook(file) if start.kind == "sheet" else []
        if start.kind == "sheet":
            text = Text(file, flag, "none", encoding.UTF8, form="sheet")
        pieces = blocks(text, Span())
        first = next(pieces, b"")
        if table and start.kind == "text" and json_array.START.match(first):
            text = replace(text, form="array")
            pieces = json_array.as_lines(file.path, itertools.chain([first], pieces))
            first = next(pieces, b"")
        elif table and start.kind == "text":
            json_array.refuse_arrays(file.path, first)
        if first.count(0, 0, 1 << 16) * 8 > min(len(first), 1 << 16):
            raise text.wrong_encoding(1)
        alone = first.count(b"\r") - first.count(b"\r\n") - first.count(b"\r\r\n") if b"\r" in first else 0
        self.text = replace(text, returns=alone > 0 and alone > first.count(b"\n"))
        self.lines, self._span_bytes = 0, span_bytes
        self.cuts: dict[int, int] = {}
        if text.encoding != encoding.UTF8 and not text.mark and encoding.was_utf8(first, text.encoding):
            doubt = (
                f"{file.path} is read as {text.encoding} but looks like UTF-8. If it is, pass {flag}-encoding utf-8."
            )
            if options.shares_encoding:
                raise DataError(f"{doubt} If not, pass {flag}-encoding {text.encoding}.")
            self.warnings.append(doubt)
        rest = self._watch(itertools.chain([first], pieces))
        self.head = next(rest, Chunk(b"", 1)).data
        self.chunks: Iterator[Chunk] = itertools.chain([Chunk(self.head, 1)] if self.head else [], rest)

    def _watch(self, pieces: Iterator[bytes]) -> Iterator[Chunk]:
        step, offset = max(1, self._span_bytes // _CUTS_A_SPAN), self.text.mark
        for raw, chunk in cut_lines(self.text, pieces, 1):
            if self.text.splittable:
                starts = np.r_[0, line_ends(raw if step < len(raw) else b"", self.text.returns)[:-1] + 1]
                lines = np.flatnonzero(np.diff(starts // step, prepend=-1))
                self.cuts.update(zip((self.lines + 1 + lines).tolist(), (offset + starts[lines]).tolist(), strict=True))
            self.lines, offset = self.lines + chunk.lines, offset + len(raw)
            yield chunk

    def finish(self, continued: Container[int] = ()) -> tuple[Span, ...]:
        """The spans. None starts at a line in `continued`."""
        for _ in self.chunks:
            pass
        starts = [(0, 1)]
        for line, offset in self.cuts.items():
            if line > 1 and offset - starts[-1][0] >= self._span_bytes and line not in continued:
                starts.append((offset, line))
        stops = [*(offset for offset, _ in starts[1:]), self.text.file.size if self.text.splittable else None]
        return tuple(Span(offset, stop, line) for (offset, line), stop in zip(starts, stops, strict=True))
