import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline.records.hash_set import HashIndex, HashSet

HASHES = st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 5) | st.integers(2**64 - 5, 2**64 - 1))


@given(HASHES, HASHES)
def test_it_finds_what_a_list_does(known, others):
    known.sort()
    found = HashSet(np.array(known, np.uint64)).find(np.array(others + known, np.uint64))
    assert found.tolist() == [known.index(each) if each in known else -1 for each in others + known]


@given(HASHES.filter(len), HASHES)
def test_an_index_places_every_known_hash_and_gives_some_place_for_others(known, others):
    known.sort()
    places = HashIndex(np.array(known, np.uint64)).places(np.array(known + others, np.uint64)).tolist()
    assert [known[at] for at in places[: len(known)]] == known
    assert all(0 <= at < len(known) for at in places)
