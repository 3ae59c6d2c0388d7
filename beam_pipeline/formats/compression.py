"""gzip and zlib, known by content and never by name. A stream that is cut short is an error."""

import io
import zlib
from typing import Any, Literal, TypeAlias

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.formats.framing import HEADER, starts_a_record

Compression: TypeAlias = Literal["none", "gzip", "zlib"]

_UNSUPPORTED = {b"PK\x03\x04": "zip or Excel", b"\xfd7zXZ\x00": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bzip2"}
_FIRST_READ, _LARGEST_READ = 1 << 12, 1 << 22


def detect(file: storage.File) -> Compression:
    with storage.open_file(file) as source:
        head = source.read(256) or b""
    if starts_a_record(head[:HEADER]):  # a record's length can look like either magic number
        return "none"
    if head[:2] == b"\x1f\x8b" or head == b"\x1f" or (not head and file.path.endswith(".gz")):
        return "gzip"
    for magic, name in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise DataError(f"{file.path} is a {name} file. Unpack or export it first; gzip and zlib are read as is.")
    return "zlib" if _is_zlib(head) else "none"


def _is_zlib(head: bytes) -> bool:
    if head[:2] in (b"\x78\x01", b"\x78\x9c", b"\x78\xda"):
        return True
    if len(head) < 2 or head[0] & 0x8F != 8 or int.from_bytes(head[:2]) % 31:
        return False
    # The remaining headers, such as "x^" and "HK", are also the first letters of ordinary text.
    try:
        zlib.decompressobj().decompress(head)
    except zlib.error:
        return False
    return "\ufffd" in head.decode(errors="replace")[:-1]


class _Inflater(io.RawIOBase):
    def __init__(self, file: storage.File, compression: Compression) -> None:
        self._path, self._name = file.path, compression
        self._source = storage.open_file(file)
        self._bits = 31 if compression == "gzip" else 15
        self._stream = zlib.decompressobj(self._bits)
        self._pending, self._step = b"", _FIRST_READ

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._source.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        """Fills the buffer unless the stream ends, and never inflates more than it holds."""
        filled = 0
        while filled < len(buffer):
            if not self._pending:
                self._pending = self._source.read(self._step) or b""
                self._step = min(self._step * 4, _LARGEST_READ)  # a look at the head fetches little
            exhausted = not self._pending
            if self._stream.eof:
                if exhausted:
                    break
                self._stream = zlib.decompressobj(self._bits)  # another member
            try:
                data = self._stream.decompress(self._pending, len(buffer) - filled)
            except zlib.error as error:
                raise DataError(f"{self._path}: its {self._name} stream is damaged ({error}). Copy it again.") from None
            self._pending = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            if exhausted and not data and not self._stream.eof:
                raise DataError(f"{self._path}: its {self._name} stream is cut short at byte {self._source.tell():,}.")
            buffer[filled : filled + len(data)] = data
            filled += len(data)
        return filled


def open_unpacked(file: storage.File, compression: Compression) -> io.RawIOBase:
    """The file's content, with no buffer. It can seek only if it is not compressed."""
    return storage.open_file(file) if compression == "none" else _Inflater(file, compression)
