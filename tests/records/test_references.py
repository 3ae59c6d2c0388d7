import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from beam_pipeline.errors import DataError
from beam_pipeline.records import references, strings
from beam_pipeline.records.strings import BYTES

SAVED = references.FIRST_SAVED
DATA = np.random.default_rng(0).bytes(9000)
SIZES = st.sampled_from([1, 12, 13, 31, 32, 200, 2047, 2048, 3000])
# A row is a list of stretches, each a size and whether it is a reference into the input.
ROWS = st.lists(st.lists(st.tuples(SIZES, st.booleans()), max_size=5), min_size=1, max_size=12)


def described(rows):
    carried, found, whole = [], [], []
    for row in rows:
        own, full, wanted = b"", b"", []
        for at, (size, referred) in enumerate(row):
            value = DATA[7 * at + len(found) :][:size]
            wanted += [(0, 7 * at + len(found), len(own), size)] * referred
            own, full = own + value * (not referred), full + value
        carried.append(own)
        found.append(np.array(wanted, references.REFERENCE).tobytes())
        whole.append(full)
    return pa.array(carried, BYTES), pa.array(found, BYTES), whole


@given(ROWS, st.integers(0, 40))
@example([[(1, True)]], 7)
def test_rows_are_whole_again_after_their_bytes_moved_to_a_file(tmp_path_factory, rows, small_rows):
    folder = tmp_path_factory.mktemp("values")
    carried, left_out, whole = described(rows + [[(40, False), (3, False)]] * small_rows)
    (folder / "0").write_bytes(DATA)
    (folder / str(SAVED)).write_bytes(b"..." + b"".join(carried.to_pylist()))
    filler = references.Filler(lambda source: str(folder / str(source)))
    for each in ((carried, left_out), references.moved_out(carried, left_out, SAVED, 3)):
        assert references.full_sizes(*each).tolist() == list(map(len, whole))
        filled = filler.fill(strings.concat(b"<<", each[0], b">"), each[1], lead=2)
        assert strings.cut(*filled).to_pylist() == [b"<<" + row + b">" for row in whole]
    filler.close()


@pytest.mark.parametrize("each", [0, 1, 3])
def test_many_rows_with_equally_many_references_are_measured_and_shifted_like_any_others(tmp_path, each):
    carried, left_out, whole = described([[(at % 7 + 1, False), (at % 50 + 1, True)] * each for at in range(1100)])
    assert references.full_sizes(carried[5:], left_out[5:]).tolist() == list(map(len, whole[5:]))
    leads = [b"<" * (at % 4) for at in range(len(whole))]
    shifted = references.shifted(left_out, np.array(list(map(len, leads))))
    (tmp_path / "0").write_bytes(DATA)
    filler = references.Filler(lambda _: str(tmp_path / "0"))
    filled = filler.fill(strings.concat(pa.array(leads, BYTES), carried), shifted)
    assert strings.cut(*filled).to_pylist() == [lead + row for lead, row in zip(leads, whole, strict=True)]


@pytest.mark.parametrize("source", [0, SAVED])
def test_a_file_that_was_cut_short_is_an_error(tmp_path, source):
    (tmp_path / "file").write_bytes(DATA[:100])
    wanted = pa.array([np.array([(source, 50, 0, 60)], references.REFERENCE).tobytes()], BYTES)
    with pytest.raises(DataError, match="cut short"):
        references.Filler(lambda _: str(tmp_path / "file")).fill(pa.array([b""], BYTES), wanted)


def test_small_values_are_picked_from_beyond_the_reach_of_32_bits(tmp_path):
    offsets = [7, 2**30 - 3, 2**31 + 1, 2**32 + 5, 2**32 + 700]
    values = [bytes([at + 1]) * size for at, size in enumerate([600, 600, 9, 600, 40])]
    with open(tmp_path / "sparse", "wb") as file:
        for offset, value in zip(offsets, values, strict=True):
            file.seek(offset)
            file.write(value)
    wanted = np.array(
        [(0, *each) for each in zip(offsets, [1] * 5, map(len, values), strict=True)], references.REFERENCE
    )
    filler = references.Filler(lambda _: str(tmp_path / "sparse"))
    data, bounds = filler.fill(pa.array([b"<>"] * 5, BYTES), references.pack(wanted, np.arange(6)))
    assert strings.cut(data, bounds).to_pylist() == [b"<" + value + b">" for value in values]
