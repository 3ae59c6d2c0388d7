"""Compressed files, known by content and never by name. A stream that is cut short is an error."""

import contextlib
import io
import zlib
from collections.abc import Iterator
from typing import Literal, TypeAlias, cast

import pyarrow as pa
from isal import igzip, isal_zlib

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.formats.framing import HEADER, starts_a_record

Compression: TypeAlias = Literal["none", "gzip", "zlib"]

_UNSUPPORTED = {b"PK\x03\x04": "zip or Excel", b"\xfd7zXZ\x00": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bzip2"}
_OPENERS = {"gzip": igzip.open, "zlib": lambda source: pa.CompressedInputStream(source, "gzip")}  # Arrow's reads both


def detect(file: storage.File) -> Compression:
    with storage.open_file(file) as source:
        head = source.read(256) or b""
    if starts_a_record(head[:HEADER]):  # a record's length can look like either magic number
        return "none"
    if head == b"\x1f" or (not head and file.path.endswith(".gz")):
        raise DataError(f"{file.path}: its gzip stream is cut short. Copy it again.")
    for magic, name in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise DataError(f"{file.path} is a {name} file. Unpack or export it first; gzip and zlib are read as is.")
    return "gzip" if head[:2] == b"\x1f\x8b" else "zlib" if _is_zlib(head) else "none"


def _is_zlib(head: bytes) -> bool:
    """Apart from the three usual ones, zlib's headers are also the first letters of ordinary text, such as "x^"."""
    with contextlib.suppress(zlib.error):
        if zlib.decompressobj().decompress(head) and "\ufffd" in head.decode(errors="replace")[:-1]:
            return True
    return head[:2] in (b"\x78\x01", b"\x78\x9c", b"\x78\xda")


@contextlib.contextmanager
def open_unpacked(file: storage.File, compression: Compression, ahead: int = 1 << 22) -> Iterator[io.RawIOBase]:
    """The file's content. A compressed file is fetched `ahead` bytes at a time, and cannot seek."""
    with storage.open_file(file) as source:
        if compression == "none":
            yield source
            return
        try:
            with _OPENERS[compression](io.BufferedReader(source, ahead)) as unpacked:
                yield cast(io.RawIOBase, unpacked)
        except (EOFError, OSError, isal_zlib.error) as error:  # type: ignore[misc]
            fault = "cut short" if isinstance(error, EOFError) or "Truncated" in str(error) else f"damaged ({error})"
            raise DataError(f"{file.path}: its {compression} stream is {fault}. Copy it again.") from None
