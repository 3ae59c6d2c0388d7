import random

import numpy as np
import pyarrow as pa
import pytest

from beam_pipeline.records import framing, strings
from tests.support.making import write_items


def framed(records):
    data, bounds = strings.flat(framing.blank(pa.array(records, strings.BYTES)))
    framing.seal(data, bounds)
    return data, bounds


@pytest.mark.parametrize("count", [0, 1, 2, 1500])
@pytest.mark.parametrize("sizes", [[0], [7], [0, 1, 300], [0, 5000]])
def test_frames_are_those_that_tensorflow_writes(tmp_path, count, sizes):
    rng = random.Random(count)
    records = [rng.randbytes(rng.choice(sizes)) for _ in range(count)]
    data, bounds = framed(records)
    assert framing.first_damaged(data, bounds) is None
    with open(write_items(tmp_path / "theirs", records), "rb") as theirs:
        assert data.tobytes() == theirs.read()


def test_the_first_damaged_frame_is_found_whichever_bits_are_flipped():
    rng = random.Random(0)
    data, bounds = framed([rng.randbytes(size) for size in (3, 0, 0, 40, 3, 3, 17)])
    lengths = (bounds[:-1, None] + np.arange(8)).ravel()  # the bounds come from these
    places = np.setdiff1d(np.arange(len(data)), lengths).tolist()
    for at, first in enumerate(places):
        for flipped in ([first], [first, *rng.sample(places[at + 1 :], min(2, len(places) - at - 1))]):
            damaged = data.copy()
            damaged[flipped] ^= 1 << rng.randrange(8)
            assert framing.first_damaged(damaged, bounds) == np.searchsorted(bounds, first, "right") - 1
