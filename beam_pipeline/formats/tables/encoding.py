"""Which encoding a text is in, and which of its lines are not in it."""

import codecs

import numpy as np

from beam_pipeline.errors import UsageError
from beam_pipeline.formats.strings import Array

UTF8 = "utf-8"
KEEP_STRAYS = "pairfold.strays"

_MARKS = (  # UTF-32 first: its mark starts with that of UTF-16
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, UTF8),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_COMMON = ["gb18030", "cp1252", "big5", "cp932", "cp949", "cp1251"]

# Bytes that do not decode become NUL, which marks a line as bad in any encoding.
codecs.register_error(KEEP_STRAYS, lambda error: ("\0", error.end))


def marked(head: bytes) -> tuple[str, int] | None:
    """The encoding that a byte order mark declares, and the mark's size."""
    return next(((name, len(mark)) for mark, name in _MARKS if head.startswith(mark)), None)


def canonical(name: str) -> str:
    try:
        b"\n".decode(name, KEEP_STRAYS)
        found = codecs.lookup(name).name
    except (LookupError, ValueError):
        raise UsageError(f"--encoding {name} is not known. Examples: utf-8, utf-16, gb18030, cp1252.") from None
    return {"utf-8-sig": UTF8, "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(found, found)


def is_clean(data: bytes) -> bool:
    if b"\0" in data:
        return False
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def stray_lines(data: bytes) -> Array:
    """The offsets of the lines that hold NUL or are not UTF-8."""
    found, at = [], 0
    if not is_clean(data):
        for line in data.split(b"\n"):
            if not is_clean(line):
                found.append(at)
            at += len(line) + 1
    return np.array(found, np.int64)


def suggest(sample: bytes) -> str:
    """The likely encoding of some lines that are not UTF-8."""
    if sample.count(0) * 8 > len(sample):
        return "utf-16-le" if sample[1::2].count(0) >= sample[::2].count(0) else "utf-16-be"
    high = np.frombuffer(b" " + sample + b" ", np.uint8) > 127
    if (high[1:-1] & ~high[:-2] & ~high[2:]).sum() * 2 > high.sum():  # accents, each among plain letters
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_COMMON).best()
    return best.encoding if best else "gb18030"
