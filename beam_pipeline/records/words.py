"""Short ranges of bytes as columns of 64-bit words, on which NumPy can work out a hash of all of them at once."""

import numpy as np

from beam_pipeline.records.strings import Array


def words_at(data: Array, starts: Array, size: int) -> Array:
    """Row i has word i from each start on, in enough rows for `size` bytes. Zeros follow the end of `data`."""
    count = -(-size // 8)
    width = 8 * max(count, 1)
    last = max(len(data) - width, 0)
    end = windows(np.concatenate([data[last:], np.zeros(width, np.uint8)]), width)
    found, late = (windows(data, width) if last else end)[np.minimum(starts, last)], np.flatnonzero(starts > last)
    found[late] = end[starts[late] - last]
    return found.view("<u8").reshape(len(starts), width // 8).T[:count].copy()


def windows(data: Array, width: int) -> Array:
    """A view of `data` whose item i is the `width` bytes from byte i on."""
    return np.ndarray(max(len(data) - width + 1, 0), f"V{width}", data.data, strides=(1,))
