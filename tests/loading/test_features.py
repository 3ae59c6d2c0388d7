"""What the features of a pairs dataset become, in both loaders."""

import numpy as np
import pytest
import tensorflow as tf

import beam_pipeline as pf
from beam_pipeline.dataset.manifest import Feature
from tests.loading.datasets import both, make, plain

MISFIT = (pf.PairfoldError, tf.errors.InvalidArgumentError)


def frames(count):
    return [np.array([step + 1, 0], "<f2").tobytes() for step in range(count)]


FEATURES = {
    "id_1": Feature("bytes"),
    "text_1": Feature("bytes", 0, 1),
    "price_1": Feature("float", 0, 1),
    "year_1": Feature("int64", 0, 1),
    "tags_1": Feature("int64", 0, 3),
    "vector_1": Feature("float", 2, 2),
    "frames_1": Feature("bytes", 0, 7),
    "sim": Feature("float", 0, 1),
    "row": Feature("int64", 0, 1),
}
ITEMS = [
    {"id_1": b"a\0", "text_1": b"x", "price_1": 1.5, "year_1": 0, "tags_1": [1, 2, 2**40], "frames_1": frames(7)},
    {"id_1": b"b", "text_1": None, "price_1": None, "year_1": None, "tags_1": [4], "frames_1": frames(2)},
    {"id_1": b"c", "tags_1": []},
]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    items = [item | {"vector_1": [float(at), 0.5]} for at, item in enumerate(ITEMS)]
    val, test = [item | {"sim": 0.25} for item in items], [item | {"row": at} for at, item in enumerate(items)]
    splits = {"train": [val[:1]], "val": [val[:2], val[2:]], "test": [test]}
    return make(tmp_path_factory.mktemp("pairs"), FEATURES, splits, label="sim")


def test_the_manifest_says_how_to_parse(pairs):
    [batch] = both(pairs, 0, "val", batch_size=8)
    np.testing.assert_array_equal(batch.pop("price_1"), np.float32([1.5, np.nan, np.nan]), strict=True)
    assert all(array.flags.writeable for array in batch.values())
    assert plain(batch) == {
        "id_1": [b"a\0", b"b", b"c"],
        "text_1": [b"x", b"", b""],
        "year_1": [0, 0, 0],
        "year_1_length": [1, 0, 0],
        "tags_1": [[1, 2, 2**40], [4, 0, 0], [0, 0, 0]],
        "tags_1_length": [3, 1, 0],
        "vector_1": [[0, 0.5], [1, 0.5], [2, 0.5]],
        "frames_1": [frames(7), frames(2) + [b""] * 5, [b""] * 7],
        "frames_1_length": [7, 2, 0],
        "sim": [0.25] * 3,
    }


def test_single_records_are_not_padded(pairs):
    assert [row["tags_1"].tolist() for row in both(pairs, 0, "val")] == [[1, 2, 2**40], [4], []]


def test_a_batch_in_which_a_feature_is_always_missing(pairs):
    last = both(pairs, 0, "val", batch_size=2, features={"frames_1": pf.Raw("float16", (2,), steps=3)})[-1]
    assert last["tags_1"].shape == (1, 0)
    assert last["frames_1"].tolist() == [[[0, 0]] * 3]


def test_test_has_row_and_no_label(pairs):
    [batch] = both(pairs, 0, "test", batch_size=8, only=["sim", "row"])
    assert plain(batch) == {"row": [0, 1, 2]}


def test_a_labelled_test_keeps_its_label(tmp_path):
    features = {"y": Feature("int64"), "row": Feature("int64", 0, 1)}
    make(tmp_path, features, {"train": [[{"y": 1}]], "test": [[{"y": 2, "row": 0}]]}, label="y")
    assert both(tmp_path, 0, "test") == [{"y": 2, "row": 0}]
    assert both(tmp_path, 0, "all") == [{"y": 1}]


@pytest.mark.parametrize(("steps", "first"), [(1, [1]), (4, [1, 3, 5, 7]), (8, [1, 2, 3, 4, 5, 6, 7, 0])])
def test_raw_steps_are_sampled_evenly_or_padded(pairs, steps, first):
    spec = pf.Raw("float16", (2,), steps=steps)
    [batch] = both(pairs, 0, "val", batch_size=3, features={"frames_1": spec}, only=["frames_1"])
    assert batch["frames_1"].dtype == np.float16
    assert batch["frames_1"][:, :, 0].tolist() == [first, ([1, 2] + [0] * 6)[:steps], [0] * steps]
    assert batch["frames_1_length"].tolist() == [min(7, steps), min(2, steps), 0]


def test_features_override_and_only_selects(pairs):
    specs = {"year_1": pf.Dense("int32", default=-1), "tags_1": pf.Dense("float64", (None,), default=-1)}
    [batch] = both(pairs, 0, "val", batch_size=3, features=specs, only=["year_1", "tags_1", "id_1"])
    assert set(batch) == {"id_1", "year_1", "tags_1", "tags_1_length"}
    assert (batch["year_1"].dtype, batch["year_1"].tolist()) == (np.int32, [0, -1, -1])
    assert batch["tags_1"][1].tolist() == [4, -1, -1]


def test_pad_to_gives_static_shapes(pairs):
    options = {"batch_size": 2, "drop_remainder": True, "pad_to": {"tags_1": 5}}
    [batch] = both(pairs, 0, "val", **options)
    assert batch["tags_1"].tolist() == [[1, 2, 2**40, 0, 0], [4, 0, 0, 0, 0]]
    spec = pf.load(pairs, 0, "val", **options).element_spec
    shapes = {name: spec[name].shape.as_list() for name in ("tags_1", "tags_1_length", "frames_1", "vector_1", "sim")}
    assert shapes == {"tags_1": [2, 5], "tags_1_length": [2], "frames_1": [2, None], "vector_1": [2, 2], "sim": [2]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pad_to": {"tags_1": 2}}, "tags_1 has length 3 in a record, and pad_to is 2"),
        ({"features": {"vector_1": pf.Dense("float32", (3,))}}, r"vector_1 has 2 values .* shape \(3,\) needs 3"),
        ({"features": {"tags_1": pf.Dense("int64", (None, 2))}}, "tags_1 has 3 values .* a multiple of 2"),
        ({"features": {"tags_1": pf.Dense("int32", (None,))}}, f"tags_1 holds {2**40}, which does not fit int32"),
        ({"features": {"year_1": pf.Dense("int64")}}, "year_1 has 0 values .* give a default"),
        ({"features": {"frames_1": pf.Raw("float16", (2,))}}, "frames_1 has 7 values .* Pass steps"),
        ({"features": {"frames_1": pf.Raw("float32", (2,), 4)}}, "frames_1 has a value of 4 bytes, .* needs 8"),
    ],
)
def test_what_does_not_fit_is_an_error(pairs, loader, options, message):
    with pytest.raises(MISFIT, match=message):
        list(loader(pairs, 0, "val", batch_size=3, only=["vector_1", "tags_1", "year_1", "frames_1"], **options))
