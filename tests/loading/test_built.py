"""The loaders on what the newer flags build: tuples, inline texts, row numbers and a test made by --ratios."""

import pytest

import beam_pipeline as pf
from tests.loading.datasets import both
from tests.support.recipes import EXAMPLES
from tests.support.running import pairfold, records

INLINE = ["pairs", "--inline", "--labels", EXAMPLES / "sequences/pairs.tsv"]
SIDES = [f"text_{side}" for side in range(1, 5)]


@pytest.fixture(scope="module")
def tuples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuples")
    pairfold(*INLINE, "--negatives", 2, "--tuples", "--row-numbers", "--ratios", "60,20,20", "--output", folder)
    return folder


@pytest.mark.parametrize("split", ["train", "test"])
def test_every_reader_gives_all_sides_and_the_row(tuples, split):
    expected = [([each[side][0].decode() for side in SIDES], each["row"][0]) for each in records(tuples, 0, split)]
    for rows in (pf.table(tuples, 0, split).to_pylist(), pf.Records(tuples, 0, split, text=True)):
        assert [([row[side] for side in SIDES], row["row"]) for row in rows] == expected != []
    assert [row["row"] for row in both(tuples, 0, split, shuffle=False)] == [row for _, row in expected]


def test_distinct_and_swapping_take_the_texts_for_ids(tuples):
    found = list(pf.batches(tuples, batch_size=8, text=True, distinct=True, swap_sides=True))
    assert all(len(set(batch[side])) == len(batch[side]) for batch in found for side in SIDES)
    rows = sorted(row for batch in found for row in batch["row"])
    assert rows == sorted(each["row"][0] for each in records(tuples, 0, "train"))
