"""Random negatives, without a pipeline."""

import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from beam_pipeline.negatives import labelled, random_draw
from beam_pipeline.negatives.pool import Pool
from beam_pipeline.negatives.random_draw import Draws
from beam_pipeline.negatives.ring import Ring
from beam_pipeline.negatives.settings import NegativeSettings
from tests.negatives import by_hand, making
from tests.splits.making import split_of


def drawn(
    rows, pool, count, by="none", separate=False, original=lambda item: item, tuples=False, chains=None, buckets=1
):
    """The negatives of each positive row of (id, id, label). The ids are integers. `item` places the odd ones apart."""
    split, table, items = split_of(by, 1 if by == "none" else 2), making.rows(rows), making.items(pool)
    if by == "hash":
        table = making.rows(rows, split.parts_of(table, separate))
    zones = [pa.table({"id": items["id"], "zone": np.array(pool, np.int16) % 2})] * (by == "item")
    positive, copies = np.array([row[2] > 0 for row in rows]), making.copies(pool, original, separate)
    relations, barred = making.relations(table, positive, separate, copies, zones, chains, reverse=separate)
    asked, known = NegativeSettings(negatives=count, tuples=tuples), Pool.of([items], relations, 42)
    queries, things = relations.queries(table["key_1"].to_numpy()), relations.items(items["key"].to_numpy())
    groups = [np.flatnonzero(positive & (queries % buckets == at)) for at in range(buckets)]
    draws, claims, found = [Draws(table.take(at), barred, known, relations, split, asked) for at in groups], [], {}
    for group, each in zip(groups, draws, strict=True):
        each.draw_own()
        at, place = np.nonzero((own := each.items()) >= 0)
        claims.append(labelled.ends(things[own[at, place]], queries[group[at]], labelled.AVOIDED))
    for group, each in zip(groups, draws, strict=True):
        if not tuples:
            each.draw_rest(labelled.hashes_of(labelled.put_together(claims)))
        for row, places in zip(group.tolist(), each.items().tolist(), strict=True):
            found[row] = [pool[at] for at in places if at >= 0]
            assert -1 not in places[: len(found[row])]
    return found


@settings(max_examples=50)
@given(
    st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19), st.integers(0, 1)), min_size=2, max_size=14),
    st.sampled_from(["hash", "item", "none"]),
    st.booleans(),
    st.booleans(),
)
def test_negatives_are_valid_and_a_row_is_short_only_if_none_is_left(rows, by, separate, tuples):
    assume(any(label for *_, label in rows))

    def original(item):
        return item % 16

    found = drawn(rows, range(20), 4, by, separate, original, tuples)
    assert found == drawn(rows, range(20), 4, by, separate, original, tuples, buckets=3)

    def pair(one, other):
        return frozenset([(0, original(one)), (separate, original(other))])

    cluster = by_hand.clusters(((0, original(a)), (separate, original(b))) for a, b, label in rows if label)
    labelled = {pair(*ends) for a, b, _ in rows for ends in ((a, b), (b, a))}
    taken = Counter((row * tuples, pair(rows[row][0], item)) for row, items in found.items() for item in items)
    assert set(taken.values()) <= {1}
    for row, items in found.items():
        query, positive, _ = rows[row]
        valid = [each for each in range(20) if (separate, original(each)) not in cluster((0, original(query)))]
        valid = [each for each in valid if pair(query, each) not in labelled]
        if by == "item":
            valid = [each for each in valid if each % 2 == positive % 2]
        if by == "hash":
            fold = by_hand.fold(f"{query:05}", f"{positive:05}", separate, 2)
            valid = [each for each in valid if by_hand.fold(f"{query:05}", f"{each:05}", separate, 2) == fold]
        assert set(items) <= set(valid)
        assert len(items) == 4 or all((row * tuples, pair(query, each)) in taken for each in valid)


def test_queries_that_all_want_each_other_share_out_every_pair_once():
    found = drawn([(item, 100 + item, 1) for item in range(30)], range(30), 29, buckets=4)
    assert sorted(sorted((query, item)) for query in found for item in found[query]) == [
        [a, b] for a in range(30) for b in range(a + 1, 30)
    ]


def test_a_row_can_get_every_valid_item():
    assert sorted(drawn([(0, 0, 1)], range(300), 305, separate=True)[0]) == list(range(1, 300))


@pytest.mark.parametrize("by", ["none", "hash"])
@pytest.mark.parametrize("size", [1020, 4090, 6000])
def test_nine_in_ten_stay_with_one_percent_more_items_and_rows(size, by):
    rng = random.Random(size)
    rows = [(rng.randrange(size), rng.randrange(size), 1) for _ in range(size)]
    more = size + size // 100
    added = [(rng.randrange(more), rng.randrange(more), 1) for _ in range(size // 100)]
    before, after = drawn(rows, range(size), 2, by), drawn(rows + added, range(more), 2, by)
    assert sum(len(set(items) & set(after[row])) for row, items in before.items()) > 0.93 * 2 * size


def test_the_draw_does_not_depend_on_how_many_points_are_thrown_at_once(monkeypatch):
    rows = [(at % 70, at * 7 % 300, 1) for at in range(200)]
    usual = drawn(rows, range(300), 2, "hash")
    monkeypatch.setattr(random_draw, "_AT_ONCE", 90)
    monkeypatch.setattr(random_draw, "_FEWEST_POINTS", 300)
    assert drawn(rows, range(300), 2, "hash") == usual


def test_every_item_is_drawn_equally_often():
    found = drawn([(1000 + query, 0, 1) for query in range(20_000)], range(501), 5, separate=True)
    counts = Counter(item for items in found.values() for item in items)
    assert sorted(counts) == list(range(1, 501))
    # Chi-squared with 499 degrees of freedom has a deviation of 32. A plain hash ring gives about 100,000.
    assert abs(sum((count - 200) ** 2 / 200 for count in counts.values()) - 499) < 4 * 32


@pytest.mark.parametrize("hashes", [[5], [0, 1, 2, 3], [2**64 - 1, 2**64 - 2, 2**64 - 9, 0, 7, 2**63], [9, 9, 9]])
def test_all_arcs_are_equally_long_even_where_they_crowd_at_the_end_of_the_ring(hashes):
    points = np.arange(1 << 16, dtype=np.uint64) << np.uint64(48)
    hits = Ring.of(np.arange(len(hashes)), np.array(hashes, np.uint64)).hit_by(points)
    assert np.bincount(hits[hits >= 0]).tolist() == pytest.approx([len(points) / 3 / len(hashes)] * len(hashes), abs=1)


def test_a_cluster_of_nearly_all_the_items_leaves_the_others():
    found = drawn([(item, item + 1, 1) for item in range(2000)], range(2002), 1, chains="yes")
    assert list(found.values()) == [[2001]] * 2000
