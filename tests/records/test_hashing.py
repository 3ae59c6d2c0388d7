import random

import mmh3
import pyarrow as pa
import pytest

from beam_pipeline.records import hashing
from beam_pipeline.records.strings import BYTES


@pytest.mark.parametrize("seed", [0, 42, 2**32 - 1, 2**32 + 5])
@pytest.mark.parametrize("lengths", [range(110), [19], []])
def test_a_column_has_the_hashes_that_the_library_gives(monkeypatch, seed, lengths):
    monkeypatch.setattr(hashing, "_MANY", 3)
    rng = random.Random(seed)
    keys = [
        rng.randbytes(length) for length in lengths for _ in range(9000 if length == 19 else 2 + seed % 3 + length % 2)
    ]
    rng.shuffle(keys)
    found = hashing.hash128(pa.array([b"before", *keys], BYTES)[1:], seed)
    assert found.tolist() == [list(mmh3.hash64(key, seed % 2**32, signed=False)) for key in keys]


@pytest.mark.parametrize(("rows", "widths"), [(5, (3, 3)), (3000, (3, 3)), (3000, (3, 4)), (3000, (1, 1))])
def test_the_key_of_a_pair_has_the_smaller_id_first_whatever_their_widths(rows, widths):
    rng = random.Random(rows)
    first, second = ([rng.randbytes(width) for _ in range(rows)] for width in widths)
    keys = hashing.pair_keys(pa.array(first, BYTES)[2:], pa.array(second, BYTES)[2:], separate_ids=False)
    assert keys.to_pylist() == [b"\t".join(sorted(pair)) for pair in zip(first, second, strict=True)][2:]
