"""Long plain strings of JSON, such as media in base 64, taken past the parser.

Such a string is its own bytes, so parsing it would only copy it several times. It is replaced by a short stand-in while
the lines are parsed, and copied once, into its column.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.records import strings
from beam_pipeline.records.strings import BYTES, Array
from beam_pipeline.tables.batch import TEXT, mask
from beam_pipeline.tables.text import Chunk, places_of

LONG = 512
_MARK = b"\\u0000"  # a stand-in is this and the string's number
_FIRST = np.isin(np.arange(256), list(b"+/=")) | np.array([bytes([byte]).isalnum() for byte in range(256)])
_AFTER = np.isin(np.arange(256), list(b",]}"))


class LongStrings:
    """`rest` is the chunk's text with the stand-ins. Its lines are valid JSON exactly where the chunk's are."""

    def __init__(self, chunk: Chunk, wanted: bool = True) -> None:
        self.chunk, self.rest = chunk, chunk.data
        self._pieces: strings.Strings | None = None
        if not wanted or len(chunk.data) < 4 * LONG * chunk.lines:
            return
        starts, stops = _find(chunk.data)
        if (stops - starts).sum() * 2 < len(chunk.data):
            return
        pieces = strings.cut(chunk.data, np.r_[0, np.c_[starts, stops].reshape(-1), len(chunk.data)])
        numbers = pa.array(np.arange(len(starts))).cast(TEXT).view(BYTES)
        rest = strings.concat(pieces.take(2 * np.arange(len(starts))), _MARK, numbers)
        text = strings.flat(rest)[0].tobytes() + chunk.data[stops[-1] :]
        if text.count(_MARK) == len(starts):
            self.rest, self._pieces = text, pieces.view(TEXT)

    def put_back(self, column: pa.Array) -> pa.Array:
        if self._pieces is not None and column.type == pa.large_list(TEXT):
            return pa.LargeListArray.from_arrays(column.offsets, self.put_back(column.values), mask=column.is_null())
        if self._pieces is None or column.type != TEXT or not (marked := mask(pc.starts_with(column, "\0"))).any():
            return column
        numbers = pc.utf8_slice_codeunits(column.filter(marked), 1).cast(pa.int64()).to_numpy()
        found = self._pieces.take(2 * numbers + 1)
        return found if marked.all() else pc.replace_with_mask(column, pa.array(marked), found)


def _find(data: bytes) -> tuple[Array, Array]:
    """The bounds of long values of printable ASCII without escapes.

    In valid JSON no letter or digit follows a closing quote, so what starts with one after a quote is inside a string.
    """
    view = np.frombuffer(data, np.uint8)
    quotes = places_of(ord('"'), data)
    long = np.flatnonzero(np.diff(quotes) > LONG)
    starts, stops = quotes[long] + 1, quotes[long + 1]
    plain = _FIRST[view[starts]] & _AFTER[view[stops + 1]] & (view[starts - 2] != ord("\\"))
    starts, stops = starts[plain], stops[plain]
    if not len(starts):
        return starts, stops
    plain = np.minimum.reduceat(view.view(np.int8), np.c_[starts, stops].reshape(-1))[::2] >= 32
    escapes = places_of(ord("\\"), data)
    plain &= np.searchsorted(escapes, starts) == np.searchsorted(escapes, stops)
    return starts[plain], stops[plain]
