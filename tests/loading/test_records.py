"""`Records`, and parsing without tfx-bsl."""

import pickle

import numpy as np
import pytest

import beam_pipeline as pf
from beam_pipeline.dataset.manifest import Feature
from beam_pipeline.loading import frames, parse
from tests.loading.datasets import make, plain
from tests.loading.test_features import pairs  # noqa: F401  (a fixture)
from tests.support.recipes import RECIPES
from tests.support.running import pairfold, records
from tests.support.shared import ROOT

RAW = {"frames_1": pf.Raw("float16", (2,), steps=3)}


def assert_same(ours, theirs):
    assert list(ours) == list(theirs)
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], name, strict=True)


@pytest.mark.parametrize("options", [{}, {"text": True}, {"pad_to": 7}, {"features": RAW, "only": ["frames_1", "sim"]}])
def test_records_are_those_of_batches_and_collate_pads_as_it_does(pairs, options):  # noqa: F811
    found = pickle.loads(pickle.dumps(pf.Records(pairs, 0, "val", **options)))
    assert len(found) == 3
    for index, single in enumerate(pf.batches(pairs, 0, "val", **options)):
        assert_same(found[index], single)
        assert_same(found[np.int64(index - 3)], single)
    assert_same(found.collate(list(found)), next(pf.batches(pairs, 0, "val", batch_size=3, **options)))
    assert_same(found.collate([found[2]]), list(pf.batches(pairs, 0, "val", batch_size=2, **options))[1])
    assert len(pickle.loads(pickle.dumps(found.collate))([found[0]])["sim"]) == 1  # after use, too
    with pytest.raises(IndexError, match="index 3 is out of range for 3 records"):
        found[3]


@pytest.mark.parametrize("recipe", ["sequences", "cloze", "tensors"])
def test_other_recipes_by_position_as_a_table_and_without_tfx_bsl(tmp_path, recipe, monkeypatch):
    pairfold(*RECIPES[recipe], "--output", tmp_path)
    batch, found = next(pf.batches(tmp_path, 0, "val", batch_size=5)), pf.Records(tmp_path, 0, "val")
    assert_same(found.collate(found.__getitems__(range(5))), batch)
    rows = pf.table(tmp_path, 0, "val").to_pylist()
    assert rows == [{name: plain(single)[name] for name in rows[0]} for single in found]
    monkeypatch.setattr(parse, "_TfxBsl", parse._Protobuf)
    assert_same(next(pf.batches(tmp_path, 0, "val", batch_size=5)), batch)


def test_protobuf_parses_as_tfx_bsl_does(pairs, tmp_path, monkeypatch):  # noqa: F811
    expected = next(pf.batches(pairs, 0, "val", batch_size=3, text=True))
    monkeypatch.setattr(parse, "_TfxBsl", parse._Protobuf)
    assert_same(next(pf.batches(pairs, 0, "val", batch_size=3, text=True)), expected)
    with pytest.raises(pf.PairfoldError, match="feature n has a float_list"):
        next(pf.batches(make(tmp_path, {"n": Feature("int64")}, {"train": [[{"n": 0.5}]]})))


def test_a_released_dataset_opens():
    folder = ROOT / "tests/dataset/formats/1/dataset"
    found = [(each["id_1"], each["id_2"], each["sim"]) for each in pf.Records(folder, 0, "all")]
    assert found == [(each["id_1"][0], each["id_2"][0], each["sim"][0]) for each in records(folder)] != []


@pytest.mark.parametrize("size", [3, 20_000])
def test_any_positions_in_any_order(tmp_path, size, monkeypatch):
    monkeypatch.setattr(frames, "_WINDOW", 100)
    rows = [{"n": n, "blob": bytes(size + n)} for n in range(40)]
    make(
        tmp_path,
        {"n": Feature("int64"), "blob": Feature("bytes")},
        {"train": [rows[:9], rows[9:10], rows[10:]], "val": []},
    )
    wanted = np.random.default_rng(0).integers(0, 40, 100).tolist()
    assert pf.Records(tmp_path).__getitems__(wanted) == [rows[n] for n in wanted]
    assert list(pf.Records(tmp_path, 0, "val")) == []


def test_no_flipped_byte_gives_a_wrong_record(tmp_path):
    rows = [{"n": 1}, {"n": 2}]
    path = make(tmp_path, {"n": Feature("int64")}, {"train": [rows]}) / "parts/999.tfrecord"
    whole, unnoticed = path.read_bytes(), 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            assert list(pf.Records(tmp_path)) == rows
            unnoticed += 1
        except pf.PairfoldError as error:
            assert "The file is damaged" in str(error)
    assert unnoticed == 8  # the checksums of the two lengths, which the records' own make needless


def test_a_compressed_dataset_is_refused_with_a_way_on(tmp_path):
    make(tmp_path, {"n": Feature("int64")}, {"train": [[{"n": 1}, {"n": 2}]]}, compression="gzip")
    with pytest.raises(pf.PairfoldError, match=r"compressed with gzip.*pf\.batches, which takes a shard"):
        pf.Records(tmp_path)
    assert list(pf.batches(tmp_path, shard=(1, 2))) == [{"n": 2}]


def test_every_python_reader_names_a_dataset_that_was_replaced(tmp_path):
    command = [*RECIPES["tensors"], "--layout", "plain", "--output", tmp_path, "--overwrite"]
    pairfold(*command)
    found, shard = pf.Records(tmp_path), pf.batches(tmp_path, shard=(1, 2))
    pairfold(*command, "--seed", 1)
    for read in (lambda: found[0], lambda: next(shard)):
        with pytest.raises(pf.PairfoldError, match="replaced"):
            read()
