"""Order, epochs and the shuffle's memory."""

import itertools

import numpy as np
import pytest

import beam_pipeline as pf
from beam_pipeline.dataset.manifest import Feature
from beam_pipeline.loading import numpy_order, plan
from tests.loading.datasets import both, make

NUMBER = {"n": Feature("int64")}


def numbered(*sizes):
    count = itertools.count()
    return [[{"n": next(count)} for _ in range(size)] for size in sizes]


def order(batches):
    return [int(n) for batch in batches for n in batch["n"]]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return make(tmp_path_factory.mktemp("order"), NUMBER, {"train": numbered(900, 900, 200), "val": []})


@pytest.fixture
def small_buffer(monkeypatch):
    for module in (plan, numpy_order):
        monkeypatch.setattr(module, "BUFFER_BYTES", 10 * plan.RECORD_OVERHEAD)


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_unshuffled_order_is_the_manifests_and_no_batch_spans_epochs(tmp_path, compression):
    make(tmp_path, NUMBER, {"train": [], "val": numbered(2, 3)}, compression=compression)
    found = both(tmp_path, 0, "val", batch_size=3, epochs=2)
    assert [batch["n"].tolist() for batch in found] == [[0, 1, 2], [3, 4]] * 2
    assert len(pf.load(tmp_path, 0, "val", batch_size=3, epochs=2)) == 4


def test_each_epoch_has_a_new_order_which_the_seed_fixes(dataset, loader):
    first, again, other = (order(loader(dataset, batch_size=500, epochs=2, seed=seed)) for seed in (0, 0, 1))
    assert sorted(first[:2000]) == sorted(first[2000:]) == list(range(2000))
    assert first[:2000] != first[2000:]
    assert first == again != other


@pytest.mark.usefixtures("small_buffer")
def test_each_pass_over_a_loaded_dataset_mixes_anew(dataset):
    loaded = pf.load(dataset, batch_size=2000)
    first, second = (np.array(order(loaded.as_numpy_iterator())) for _ in range(2))
    assert abs(np.corrcoef(first < 900, second < 900)[0, 1]) < 0.1
    assert abs(np.argsort(first) - np.argsort(second)).mean() > 20  # more than this buffer alone could move them


@pytest.mark.usefixtures("small_buffer")
def test_files_far_larger_than_the_buffer_are_mixed_all_through_the_epoch(dataset, loader):
    found = np.array(order(loader(dataset, batch_size=500)))
    assert sorted(found) == list(range(2000))
    for quarter in found.reshape(4, -1):
        assert np.bincount(quarter // 900, minlength=3).min() > 10


def test_more_files_than_are_opened_at_once(tmp_path, loader, monkeypatch):
    monkeypatch.setattr(plan, "MAX_LANES", 3)
    make(tmp_path, NUMBER, {"train": numbered(*[4] * 10)})
    assert sorted(order(loader(tmp_path, batch_size=7))) == list(range(40))


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_the_buffer_is_bounded_in_unpacked_bytes(tmp_path, loader, monkeypatch, compression):
    for module in (plan, numpy_order):
        monkeypatch.setattr(module, "BUFFER_BYTES", 1_000_000)
    rows = [{"n": n, "blob": bytes(100_000)} for n in range(60)]
    make(tmp_path, NUMBER | {"blob": Feature("bytes")}, {"train": [rows]}, compression=compression)
    read_ahead = np.array(order(loader(tmp_path, batch_size=4))) - np.arange(60)
    assert 3 <= read_ahead.max() <= 10


def test_endless_epochs(dataset, loader):
    assert len(order(itertools.islice(loader(dataset, batch_size=2000, epochs=None), 3))) == 6000


def test_an_empty_split_is_empty(dataset, loader):
    assert list(loader(dataset, 0, "val", batch_size=2, shuffle=True, epochs=3)) == []


@pytest.mark.parametrize("options", [{"split": "val"}, {"batch_size": 2001, "drop_remainder": True}])
def test_repeating_nothing_for_ever_is_an_error(dataset, loader, options):
    with pytest.raises(pf.PairfoldError, match="epochs=None has no batch to repeat"):
        loader(dataset, epochs=None, **options)
