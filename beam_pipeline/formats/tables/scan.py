"""The one pass that a survey makes over a text: it checks the encoding, counts lines and finds places to cut."""

import itertools
from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.formats.rows import TextOptions
from beam_pipeline.formats.tables import encoding
from beam_pipeline.formats.tables.kinds import Start
from beam_pipeline.formats.tables.names import option
from beam_pipeline.formats.tables.text import Chunk, Span, Text, blocks, count_lines, cut_lines, line_ends

_SAMPLE = 1 << 14
_CUTS_A_SPAN = 8  # spare ones, since those inside a quoted cell cannot be used


class Scan:
    """Look at `head`, go through `chunks` if need be, and then call `finish`."""

    def __init__(self, file: storage.File, start: Start, flag: str, options: TextOptions, span_bytes: int) -> None:
        given = encoding.canonical(options.encoding) if options.encoding else None
        name, mark = encoding.marked(start.head) or (given or encoding.UTF8, 0)
        text = Text(file, flag, start.compression, name, mark)
        source = blocks(text, Span())
        first = next(source, b"")
        self.text = replace(text, returns=_ends_lines_with_cr(first))
        self.lines, self.size = 0, 0
        self.cut_offsets: list[int] = []
        self.cut_lines: list[int] = []
        self.warnings: list[str] = []
        self._span_bytes, self._declared = span_bytes, bool(given or mark)
        self._strays, self._wide, self._first_stray, self._sample = 0, 0, 0, b""
        if first.count(0) * 8 > len(first):
            self._first_stray, self._sample = 1, first[:_SAMPLE]
            raise self.wrong_encoding()
        if name != encoding.UTF8 and not mark:
            self._doubt_the_flag(first[:_SAMPLE])
        rest = self._watch(itertools.chain([first], source))
        head = next(rest, Chunk(b"", 1))
        self.head = head.data
        self.chunks: Iterator[Chunk] = itertools.chain([head] if head.data else [], rest)

    def _doubt_the_flag(self, sample: bytes) -> None:
        """One --encoding covers every input, and UTF-8 decodes as nonsense without an error in most others."""
        saved = sample[: sample.rfind(b"\n") + 1].decode(errors="ignore").encode(self.text.encoding, "ignore")
        if not saved.isascii() and encoding.is_clean(saved):
            self.warnings.append(
                f"{self.text.file.path} is read as {self.text.encoding} but looks like UTF-8. "
                f"If it is, pass {self.text.flag}-encoding utf-8."
            )

    def _watch(self, source: Iterator[bytes]) -> Iterator[Chunk]:
        for raw, chunk in cut_lines(self.text, source, 1):
            if self.text.splittable:
                self._note_cuts(raw)
            if not self._declared:
                self._note_strays(chunk)
            self.lines, self.size = self.lines + count_lines(chunk.data), self.size + len(raw)
            yield chunk

    def _note_cuts(self, raw: bytes) -> None:
        step, offset = max(1, self._span_bytes // _CUTS_A_SPAN), self.size + self.text.mark
        starts = np.r_[0, line_ends(raw, self.text.returns)[:-1] + 1] if step < len(raw) else np.zeros(1, np.int64)
        lines = np.flatnonzero(np.diff(starts // step, prepend=-1))
        self.cut_offsets += (offset + starts[lines]).tolist()
        self.cut_lines += (self.lines + 1 + lines).tolist()

    def _note_strays(self, chunk: Chunk) -> None:
        data = chunk.data
        if data.isascii() and b"\0" not in data:
            return
        starts, strays = np.r_[0, line_ends(data)[:-1] + 1], encoding.stray_lines(data)
        wide = np.maximum.reduceat(np.frombuffer(data, np.uint8), starts) > 127
        wide[np.searchsorted(starts, strays)] = False
        self._strays, self._wide = self._strays + len(strays), self._wide + int(wide.sum())
        if len(strays) and not self._first_stray:
            self._first_stray = chunk.first_line + int(np.searchsorted(starts, strays[0]))
        for at in strays[:200].tolist():
            self._sample += data[at : data.index(b"\n", at) + 1][: _SAMPLE - len(self._sample)]

    def wrong_encoding(self) -> DataError:
        likely = encoding.suggest(self._sample) if self._sample else "NAME"
        return DataError(
            f"{self.text.file.path}:{self._first_stray or 1} is not {self.text.encoding.upper()} text. If the file is "
            f"text at all, name its encoding, perhaps {option(self.text.flag, 'encoding', likely)}."
        )

    def check_encoding(self) -> None:
        """A few bad lines among many good ones are rejected one by one. More mean that the encoding is another."""
        rare = self.lines >= 5 and self._strays <= max(1, self.lines // 1000)
        if self._strays > self._wide and not rare:
            raise self.wrong_encoding()

    def finish(self, continued: Container[int] = ()) -> tuple[Span, ...]:
        """The spans. None starts at a line in `continued`."""
        for _ in self.chunks:
            pass
        self.check_encoding()
        starts = [(0, 1)]
        for offset, line in zip(self.cut_offsets, self.cut_lines, strict=True):
            if line > 1 and offset - starts[-1][0] >= self._span_bytes and line not in continued:
                starts.append((offset, line))
        stops = [*(offset for offset, _ in starts[1:]), self.text.file.size if self.text.splittable else None]
        return tuple(Span(offset, stop, line) for (offset, line), stop in zip(starts, stops, strict=True))


def _ends_lines_with_cr(data: bytes) -> bool:
    if b"\r" not in data:
        return False
    alone = data.count(b"\r") - data.count(b"\r\n") - data.count(b"\r\r\n")
    return alone > data.count(b"\n")
