"""The batches of the text and tensor recipes, in both loaders."""

import numpy as np
import pytest

import beam_pipeline as pf
from beam_pipeline.dataset.manifest import Feature
from tests.loading.datasets import both, make, plain


def test_sequences(tmp_path):
    features = {
        "label": Feature("int64"),
        "seq0": Feature("int64", 0, 3, list=True, sequence=True, pad=9),
        "seq1": Feature("int64", 1, 1, list=True, sequence=True, pad=9),
    }
    rows = [{"label": 1, "seq0": [2, 3, 4], "seq1": [5]}, {"label": 0, "seq0": [], "seq1": [6]}]
    make(tmp_path, features, {"val": [rows], "train": [rows]}, "sequences", label="label")
    [batch] = both(tmp_path, 0, "val", batch_size=2)
    assert plain(batch) == {
        "label": [1, 0],
        "seq0": [[2, 3, 4], [9, 9, 9]],
        "seq0_length": [3, 0],
        "seq1": [[5], [6]],
        "seq1_length": [1, 1],
    }
    assert [row["seq0"].tolist() for row in both(tmp_path, 0, "val")] == [[2, 3, 4], []]
    [batch] = both(tmp_path, 0, "val", batch_size=2, bucket_by_length=True, only=["seq0"], pad_to=4)
    assert batch["seq0"].tolist() == [[9, 9, 9, 9], [2, 3, 4, 9]]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    rng = np.random.default_rng(0)
    sizes = rng.integers(3, 40, 1003)
    rows = [{"source": [at + 2] * int(n), "target": [2] * int(n + rng.integers(3))} for at, n in enumerate(sizes)]
    features = dict.fromkeys(["source", "target"], Feature("int64", 3, 41, list=True, pad=1))
    return make(tmp_path_factory.mktemp("corpus"), features, {"train": [rows[:600], rows[600:]]}, "parallel")


def padding(batches):
    return sum((batch["source"] == 1).sum() + (batch["target"] == 1).sum() for batch in batches)


@pytest.mark.parametrize(("drop", "kept"), [(False, 1003), (True, 1000)])
def test_bucketing_saves_padding_and_loses_nothing(corpus, drop, kept):
    bucketed = both(corpus, batch_size=8, shuffle=False, bucket_by_length=True, drop_remainder=drop)
    assert sorted(np.concatenate([batch["source"][:, 0] for batch in bucketed])) == list(range(2, 2 + kept))
    assert padding(bucketed) < padding(pf.batches(corpus, batch_size=8)) / 4


def test_shuffled_buckets_do_not_go_from_short_to_long(corpus, loader):
    widths = [batch["source"].shape[1] for batch in loader(corpus, batch_size=8, bucket_by_length=True)]
    assert len(widths) == 126
    assert (np.diff(widths) < -5).sum() > 20


def test_qa_keeps_its_stored_lengths(tmp_path):
    tokens, number = Feature("int64", 3, 3, list=True, dtype="int32"), Feature("int64", dtype="int32")
    features = {"input_A": tokens, "input_B": tokens, "input_A_length": number, "input_B_length": number}
    row = {"input_A": [5, 0, 0], "input_B": [6, 7, 0], "input_A_length": 1, "input_B_length": 2, "label": 1}
    make(tmp_path, features | {"label": number}, {"train": [[row]]}, "qa", label="label")
    [batch] = both(tmp_path, batch_size=4)
    assert plain(batch) == {name: [value] for name, value in row.items()}
    assert {array.dtype.name for array in batch.values()} == {"int32"}
    [batch] = both(tmp_path, batch_size=4, features={"input_A": pf.Dense("int64", (None,))}, only=["input_A"])
    assert plain(batch) == {"input_A": [[5, 0, 0]], "input_A_length": [1]}


@pytest.mark.parametrize(("pad_to", "width"), [(None, 5), (8, 8)])
def test_cloze_positions_index_the_flattened_batch(tmp_path, pad_to, width):
    mask = 3
    rows = [
        {
            "token_ids": ids,
            "sent_ids": [0] * len(ids),
            "pos_ids": list(range(len(ids))),
            "input_mask": [1.0] * len(ids),
            "mask_pos": [at for at, token in enumerate(ids) if token == mask],
            "mask_label": answer,
        }
        for ids, answer in [([7, mask], [20]), ([8, mask, mask, mask, 9], [21, 22, 23]), ([mask, 9, 9], [24])]
    ]
    features = {name: Feature("float" if name == "input_mask" else "int64", 1, 5, list=True) for name in rows[0]}
    make(tmp_path, features, {"train": [rows]}, "cloze")
    [batch] = both(tmp_path, batch_size=3, shuffle=False, pad_to=pad_to)
    assert {batch[name].shape for name in ("token_ids", "sent_ids", "pos_ids", "input_mask")} == {(3, width, 1)}
    assert batch["mask_pos"].tolist() == [[at] for at in np.flatnonzero(batch["token_ids"] == mask)]
    assert batch["mask_label"].tolist() == [[20], [21], [22], [23], [24]]
    assert batch["input_mask"].sum(axis=(1, 2)).tolist() == [2, 5, 3]
    assert [row["mask_pos"].tolist() for row in both(tmp_path, shuffle=False)] == [[1], [1, 2, 3], [0]]
    with pytest.raises(pf.PairfoldError, match="Add 'token_ids'"):
        pf.batches(tmp_path, only=["mask_pos"])


def test_tensors_come_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    dtypes = ["float16", "float32", "float64", "int8", "int16", "int64", "uint8", "uint16", "uint32", "uint64"]
    arrays = {name: np.frombuffer(rng.bytes(18 * np.dtype(name).itemsize), name).reshape(3, 2, 3) for name in dtypes}
    arrays |= {"row": np.int32([1, 2, 0]), "flags": rng.random((3, 4)) < 0.5, "hollow": np.zeros((3, 0), "float32")}
    arrays["waves"] = np.complex64([1j, 2, 3])
    features = {name: Feature("bytes", dtype=each.dtype.name, shape=each.shape[1:]) for name, each in arrays.items()}
    rows = [{name: each[at].tobytes() for name, each in arrays.items()} for at in range(3)]
    [batch] = both(make(tmp_path, features, {"train": [rows]}, "tensors"), batch_size=3, shuffle=False)
    for name, each in arrays.items():
        assert (batch[name].dtype, batch[name].shape, batch[name].tobytes()) == (each.dtype, each.shape, each.tobytes())
