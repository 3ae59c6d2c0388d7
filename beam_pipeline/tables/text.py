"""A text file as chunks of whole lines in UTF-8, each ending in LF, whatever it was saved as."""

import codecs
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.records.compression import Compression, open_unpacked
from beam_pipeline.records.strings import Array
from beam_pipeline.tables import json_array, sheets
from beam_pipeline.tables.encoding import KEEP_STRAYS, UTF8
from beam_pipeline.tables.names import option

MAX_LINE = 1 << 24
BLOCK = 1 << 21
LF, CR = 10, 13

_LINES = 1 << 16  # in a chunk that is read: a rejected line takes far more room than a short one
_RETURNS = re.compile(rb"(?<!\r)\r++\n")


@dataclass(frozen=True)
class Span:
    """Bytes of a plain file (no `stop`: all of any file), or row groups of a Parquet one."""

    start: int = 0
    stop: int | None = None
    first_line: int = 1


@dataclass(frozen=True)
class Text:
    """`mark` is the size of the byte order mark. With `returns`, a CR alone ends a line; otherwise it is text.

    The `form` says what becomes lines: the file's own, the elements of a JSON array, or the rows of a sheet.
    """

    file: storage.File
    flag: str
    compression: Compression
    encoding: str
    mark: int = 0
    returns: bool = False
    form: Literal["lines", "array", "sheet"] = "lines"

    @property
    def splittable(self) -> bool:
        return self.compression == "none" and self.encoding == UTF8 and self.form == "lines"

    @property
    def stray(self) -> str:
        return f"bytes that are not {self.encoding} text; to change that, pass {option(self.flag, 'encoding', 'NAME')}"

    def wrong_encoding(self, line: int) -> DataError:
        return DataError(f"{self.file.path}:{line} has {self.stray}.")


@dataclass(frozen=True)
class Chunk:
    data: bytes
    first_line: int

    @functools.cached_property
    def ends(self) -> Array:
        return line_ends(self.data)

    @functools.cached_property
    def lines(self) -> int:
        return int(np.count_nonzero(np.frombuffer(self.data, np.uint8) == LF))


def too_long(text: Text, line: int) -> DataError:
    return DataError(f"{text.file.path}:{line}: the line has over {MAX_LINE:,} bytes, which is the limit.")


def blocks(text: Text, span: Span, size: int = 0) -> Iterator[bytes]:
    if text.form == "sheet":
        return sheets.as_csv(text.file)
    decoded = _decoded(text, span, size or BLOCK)
    return json_array.as_lines(text.file.path, decoded) if text.form == "array" else decoded


def _decoded(text: Text, span: Span, size: int) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(text.encoding)(KEEP_STRAYS)
    with open_unpacked(text.file, text.compression, text=True) as stream:
        at, skip = span.start, 0 if span.start else text.mark
        if at:
            stream.seek(at)
        while data := stream.read(size if span.stop is None else min(size, span.stop - at)):
            at, data, skip = at + len(data), data[skip:], 0
            yield data if text.encoding == UTF8 else decoder.decode(data).encode(errors="surrogatepass")
    if text.compression == "none" and at != (text.file.size if span.stop is None else span.stop):
        raise DataError(f"{text.file.path} changed during the run. Run again when it is complete.")
    if rest := decoder.decode(b"", True):
        yield rest.encode(errors="surrogatepass")


def places_of(byte: int, data: bytes) -> Array:
    """The offsets at which a byte occurs. Searching for a rare one is several times faster than comparing all."""
    found: list[int] = []
    at = data.find(byte)
    while at >= 0 and len(found) < 200 + at // 512:
        found.append(at)
        at = data.find(byte, at + 1)
    return np.array(found, np.int64) if at < 0 else np.flatnonzero(np.frombuffer(data, np.uint8) == byte)


def line_ends(data: bytes, returns: bool = False) -> Array:
    """The offset of the last byte of each line."""
    if not returns:
        return places_of(LF, data)
    view = np.frombuffer(data, np.uint8)
    return np.flatnonzero((view == LF) | ((view == CR) & np.r_[view[1:] != LF, True]))


def cut_lines(text: Text, stream: Iterable[bytes], line: int) -> Iterator[tuple[bytes, Chunk]]:
    """Runs of whole lines, as they were saved and as a chunk."""
    rest = b""
    for block in stream:
        stop = 1 + max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1) if text.returns else -1)
        raw, rest = (rest + memoryview(block)[:stop], block[stop:]) if stop else (b"", rest + block)
        if raw:
            chunk = _chunk(text, raw, line)
            yield raw, chunk
            line += chunk.lines
        if len(rest) > MAX_LINE + 1:
            raise too_long(text, line)
    if rest:
        yield rest, _chunk(text, rest + b"\n", line)


def _chunk(text: Text, data: bytes, line: int) -> Chunk:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
        if text.returns:
            data = data.replace(b"\r", b"\n")
        elif b"\r\n" in data:  # Python's csv module ends rows with CR CR LF on Windows
            data = _RETURNS.sub(b"\n", data)
    if data.find(b"\n") > MAX_LINE:  # only the first line can be longer than a block
        raise too_long(text, line)
    return Chunk(data, line)


def chunks(text: Text, span: Span, size: int = 0) -> Iterator[Chunk]:
    for _, chunk in cut_lines(text, blocks(text, span, size), span.first_line):
        if chunk.lines <= _LINES:
            yield chunk
            continue
        edges = [0, *(chunk.ends[_LINES - 1 : -1 : _LINES] + 1).tolist(), len(chunk.data)]
        for index, (start, stop) in enumerate(itertools.pairwise(edges)):
            yield Chunk(chunk.data[start:stop], chunk.first_line + index * _LINES)


def from_line(stream: Iterable[Chunk], line: int) -> Iterator[Chunk]:
    """Drops the lines before `line`."""
    for chunk in stream:
        if chunk.first_line >= line:
            yield chunk
        elif len(ends := chunk.ends) > line - chunk.first_line:
            yield Chunk(chunk.data[ends[line - chunk.first_line - 1] + 1 :], line)
