import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline.records import strings


@given(st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 20)))
def test_sorting_is_a_stable_argsort(values):
    assert strings.sorting(np.array(values, np.uint64)).tolist() == sorted(range(len(values)), key=values.__getitem__)


@given(st.lists(st.tuples(st.integers(0, 2**64 - 1) | st.integers(0, 20), st.integers(0, 2), st.integers(0, 2))))
def test_sorting_settles_equal_hashes_by_the_ties_in_turn(rows):
    columns = np.array(rows, np.uint64).reshape(-1, 3).T
    assert strings.sorting(*columns).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@given(st.lists(st.integers(0, 9)), st.integers(1, 12))
def test_slabs_cover_all_rows_within_the_limit(weights, limit):
    slabs = list(strings.slabs(np.array(weights, np.int64), limit))
    assert [row for start, stop in slabs for row in range(start, stop)] == list(range(len(weights)))
    assert all(stop - start == 1 or sum(weights[start:stop]) <= limit for start, stop in slabs)


@pytest.mark.parametrize("sizes", [(0, 0), (9, 0), (9, 24), (9, None), (200, 3)])
def test_strings_of_one_length_are_moved_like_any_others(sizes):
    """None stands for lengths that differ, but whose mean is a whole number."""
    rng, rows = np.random.default_rng(0), 1200
    lists = [[rng.bytes(at % 2 * 2 if size is None else size) for at in range(rows + 2)] for size in sizes]
    one, other = (pa.array(each, strings.BYTES)[2:] for each in lists)
    joined = strings.concat(b"", one, b"\0\t\0", other)
    assert joined.to_pylist() == [a + b"\0\t\0" + b for a, b in zip(*lists, strict=True)][2:]
    assert strings.concat(other, other).to_pylist() == [each * 2 for each in lists[1][2:]]
    places = rng.integers(0, rows, 2000)
    for column in (one, other, joined, pa.concat_arrays([one, pa.nulls(1, strings.BYTES)])):
        assert strings.take(column, places) == column.take(places)


def test_columns_that_share_their_bounds_outlast_larger_ones_and_those_of_other_widths():
    rng = np.random.default_rng(0)
    given = [rng.integers(0, 256, (rows, width), np.uint8) for width in range(30) for rows in (1000, 1250, 3000)]
    for rows, column in zip(given, [*map(strings.fixed, given)], strict=True):
        column.validate(full=True)
        assert column.to_pylist() == [row.tobytes() for row in rows]
        assert strings.fixed(strings.cells(column)) == column
        assert not strings.flat(column)[1].flags.writeable
