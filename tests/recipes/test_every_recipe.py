"""What holds for all the text and tensor recipes, on their bundled samples."""

import os

import numpy as np
import pytest

import beam_pipeline as pf
from tests.support.recipes import RECIPES
from tests.support.running import digests, in_process_of_its_own, manifest, pairfold

SMALL_SHARDS = ["--shard-size", "2kB"]


@pytest.fixture(scope="module", params=RECIPES)
def built(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    pairfold(*RECIPES[request.param], *SMALL_SHARDS, "--workers", 1, "--output", folder)
    return folder


def identities(rows):
    return [b"|".join(np.asarray(row[name]).tobytes() for name in sorted(row)) for row in rows]


def test_two_workers_and_another_hash_seed_give_the_same_bytes(built, tmp_path):
    arguments = [*RECIPES[manifest(built)["recipe"]], *SMALL_SHARDS, "--workers", 2, "--output", tmp_path]
    in_process_of_its_own(*arguments, env=os.environ | {"PYTHONHASHSEED": "77"})
    assert digests(tmp_path) == digests(built)
    assert manifest(tmp_path) == manifest(built)


def test_the_dataset_verifies(built):
    assert pairfold("verify", built).status == 0


def test_load_and_batches_agree(built):
    for split in manifest(built)["folds"][0]["splits"]:
        settings = {"split": split, "batch_size": 16, "shuffle": False}
        pairs = list(zip(pf.load(built, **settings).as_numpy_iterator(), pf.batches(built, **settings), strict=True))
        assert pairs
        for one, other in pairs:
            assert one.keys() == other.keys()
            for name in one:
                np.testing.assert_array_equal(one[name], other[name], strict=True)


@pytest.mark.parametrize("loader", ["load", "batches"])
def test_shuffling_is_seeded_anew_each_epoch_and_mixes_the_files(built, loader):
    def order(**settings):
        rows = getattr(pf, loader)(built, **settings)
        return identities(rows.as_numpy_iterator() if loader == "load" else rows)

    stored, both = identities(pf.batches(built, shuffle=False)), order(seed=1, epochs=2)
    first, second = both[: len(stored)], both[len(stored) :]
    assert sorted(first) == sorted(second) == sorted(stored)
    assert second != first == order(seed=1) != order(seed=2)
    # Files are stored one after another, so a mixed epoch starts with rows from all along that order.
    assert {4 * stored.index(row) // len(stored) for row in first[: len(first) // 2]} == {0, 1, 2, 3}
