"""A file's format, by content and never by name."""

import re
from dataclasses import dataclass
from typing import Literal

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.formats.compression import Compression, detect, open_unpacked
from beam_pipeline.formats.framing import HEADER, starts_a_record
from beam_pipeline.formats.tables.encoding import marked
from beam_pipeline.formats.tfrecord import looks_like_tfrecord

_OTHERS = {
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x93NUMPY": "a NumPy array",
    b"ARROW1\0\0": "an Arrow file",
    b"SQLite format 3\0": "an SQLite database",
    b"\x89HDF": "an HDF5 file",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"version https://git-lfs": "a Git LFS pointer, not the file that it stands for",
}
_OBJECT = re.compile(rb'\s*\{\s*("(?:[^"\\]|\\.)*+"\s*:|\}\s*$)')
_DOCUMENT = re.compile(rb'\s*(\{\s*\n\s*"|\[\s*[\[{]\s*["\[\d]|\[\s*"[^"\n]*"\s*[,\]]|\[\s*\]\s*$)')


@dataclass(frozen=True)
class Start:
    kind: Literal["tfrecord", "parquet", "text"]
    compression: Compression
    head: bytes


def sniff(file: storage.File) -> Start:
    compression = detect(file)
    with open_unpacked(file, compression, ahead=1 << 12) as source:
        head = source.read(32) or b""
    if starts_a_record(head[:HEADER]):
        return Start("tfrecord", compression, head)
    if head.startswith((b"PAR1\x15", b"PAR1\0")) or head == b"PAR1":
        if compression != "none":
            raise DataError(f"{file.path} is a Parquet file inside {compression}. Unpack it first.")
        return Start("parquet", compression, head)
    for magic, name in _OTHERS.items():
        if head.startswith(magic):
            raise DataError(f"{file.path} is {name}. Expected CSV, TSV, JSON Lines or Parquet.")
    stub = len(head) < 4 and min(head, default=9) < 9  # what is left of a record's length
    return Start("tfrecord" if (stub or looks_like_tfrecord(head)) and not marked(head) else "text", compression, head)


def is_json_lines(path: str, head: bytes) -> bool:
    """Any of the first lines may tell, since the very first may be a broken one."""
    if _DOCUMENT.match(head):
        raise DataError(
            f"{path} is JSON, but not JSON Lines, which has one object on each line. "
            "For a list of objects, convert it with: jq -c '.[]'"
        )
    lines = [line for line in head[: 1 << 16].split(b"\n")[:50] if line.strip() and not line.startswith(b"#")][:5]
    objects = [bool(_OBJECT.match(line)) for line in lines]
    return any(objects) and (objects[0] or sum(objects) * 2 >= len(lines))
