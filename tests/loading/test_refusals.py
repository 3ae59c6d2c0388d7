"""Datasets and arguments that the loaders refuse."""

import json

import pytest
import tensorflow as tf

import beam_pipeline as pf
from beam_pipeline.dataset.manifest import Feature
from tests.loading.datasets import make

PART = "parts/999.tfrecord"


@pytest.fixture
def dataset(tmp_path):
    return make(tmp_path / "set", {"n": Feature("int64")}, {"train": [[{"n": 1}, {"n": 2}]]})


def edit(dataset, old, new):
    path = dataset / "manifest.json"
    path.write_text(path.read_text().replace(old, new))


def link_outside(dataset):
    (dataset / PART).symlink_to((dataset / PART).rename(dataset.parent / "elsewhere"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda dataset: (dataset / "manifest.json").unlink(), "not a complete dataset"),
        (lambda dataset: (dataset / PART).unlink(), "incomplete: .*999.tfrecord is missing"),
        (lambda dataset: (dataset / PART).write_bytes(b"short"), "incomplete: .* has 5 bytes"),
        (lambda dataset: edit(dataset, '"format": 1', '"format": 2'), "format 2.*Upgrade"),
        (lambda dataset: edit(dataset, PART, f"../set/{PART}"), "outside the dataset"),
        (link_outside, "leaves the dataset"),
    ],
)
def test_a_damaged_dataset_is_refused_at_the_call(dataset, loader, damage, message):
    damage(dataset)
    with pytest.raises(pf.PairfoldError, match=message):
        loader(dataset)


def test_a_flipped_bit_is_an_error(dataset, loader):
    data = bytearray((dataset / PART).read_bytes())
    data[-5] ^= 1
    (dataset / PART).write_bytes(data)
    with pytest.raises((pf.PairfoldError, tf.errors.DataLossError), match=r"wrong CRC|corrupted record"):
        list(loader(dataset))


def test_fewer_records_than_the_manifest_counts_is_an_error(dataset, loader):
    manifest = json.loads((dataset / "manifest.json").read_text())
    manifest["files"][0]["records"] = 3
    (dataset / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises((pf.PairfoldError, tf.errors.FailedPreconditionError), match=r"not 3|contain 3 elements"):
        list(loader(dataset, batch_size=8))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold": 1}, "no fold 1"),
        ({"split": "dev"}, "no split 'dev'.*train, all"),
        ({"batch_size": 0}, "batch_size is 0"),
        ({"epochs": -1}, "epochs is -1"),
        ({"seed": None}, "seed is None"),
        ({"pad_to": 0}, "pad_to is 0"),
        ({"pad_to": {"n": 3}}, "lists of varying length, names 'n'"),
        ({"features": ["n"]}, "select with only"),
        ({"features": {"n": "int64"}}, "Give a Dense or a Raw"),
        ({"features": {"m": pf.Dense("int64")}}, "names 'm', which is not one of: n"),
        ({"features": {"n": pf.Raw("int64")}}, "reads bytes, but int64 is stored"),
        ({"only": ["m"]}, "only names 'm'"),
        ({"only": []}, "leaves no feature"),
        ({"bucket_by_length": True}, "Give a batch_size"),
        ({"bucket_by_length": True, "batch_size": 2}, "needs a list of varying length"),
    ],
)
def test_a_wrong_argument_is_refused_at_the_call(dataset, loader, options, message):
    with pytest.raises(pf.PairfoldError, match=message):
        loader(dataset, **options)


@pytest.mark.parametrize(
    ("spec", "arguments", "message"),
    [
        (pf.Dense, ["float17"], "'float17' is not a type"),
        (pf.Dense, ["float16"], "use Raw"),
        (pf.Dense, ["int64", (2, None)], "only the first may be None"),
        (pf.Dense, ["int64", (), 0.5], "fits int64"),
        (pf.Dense, ["uint8", (), -1], "fits uint8"),
        (pf.Raw, [">f4"], "little-endian"),
        (pf.Raw, ["bytes"], "use Dense"),
        (pf.Raw, ["uint8", (-1,)], "Give every size"),
        (pf.Raw, ["uint8", (1,), 0], "steps=0"),
    ],
)
def test_a_wrong_spec_is_refused(spec, arguments, message):
    with pytest.raises(pf.PairfoldError, match=message):
        spec(*arguments)


def test_types_and_shapes_have_several_spellings():
    assert pf.Dense(tf.string, [2], "x") == pf.Dense("bytes", (2,), b"x")
    assert pf.Raw(tf.float16, 4) == pf.Raw("<f2", (4,)) == pf.Raw("float16", (4,))
