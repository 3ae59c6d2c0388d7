"""schema.pbtxt through tfx-bsl's TFXIO, against TensorFlow's own parser."""

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx_bsl.coders.sequence_example_coder import SequenceExamplesToRecordBatchDecoder
from tfx_bsl.public import tfxio

from tests.support import making
from tests.support.recipes import RECIPES
from tests.support.running import SAMPLE, manifest, pairfold, raw_records
from tests.support.shared import shared

SEQUENCE = "##SEQUENCE##"


def values_of(feature):
    return list(getattr(feature, kind).value) if (kind := feature.WhichOneof("kind")) else []


def expected_columns(raw, names):
    columns = {name: [] for name in names}
    for record in map(tf.train.SequenceExample.FromString, raw):
        lists = record.feature_lists.feature_list
        for name, column in columns.items():
            steps = [values_of(step) for step in lists[name].feature] if name in lists else None
            column.append(values_of(record.context.feature[name]) if steps is None else steps)
    return columns


def as_lists(tensors):
    return {
        name: each.to_list() if hasattr(each, "to_list") else each.numpy().tolist() for name, each in tensors.items()
    }


def check_split(folder, split):
    listed, raw = manifest(folder), raw_records(folder, 0, split)
    assert raw
    expected = expected_columns(raw, listed["features"])
    schema = text_format.Parse((folder / "schema.pbtxt").read_text(encoding="utf-8"), schema_pb2.Schema())
    files = [str(folder / path) for path in listed["folds"][0]["splits"][split]]
    assert len(files) == 1  # TFXIO interleaves several
    options = {"batch_size": len(raw), "num_epochs": 1, "shuffle": False}
    if listed["record"] == "Example":
        reader = tfxio.TFExampleRecord(files, schema=schema, telemetry_descriptors=["test"])
        [batch] = reader.RecordBatches(tfxio.RecordBatchesOptions(**options))
        columns = batch.to_pydict()
    else:  # its RecordBatches is not implemented; this is the decoder that its BeamSource runs
        reader = tfxio.TFSequenceExampleRecord(files, ["test"], schema=schema)
        batch = SequenceExamplesToRecordBatchDecoder(SEQUENCE, schema.SerializeToString()).DecodeBatch(raw)
        columns = batch.drop_columns(SEQUENCE).to_pydict()
        columns |= {field.name: batch[SEQUENCE].field(field.name).to_pylist() for field in batch[SEQUENCE].type}
    assert batch.schema == reader.ArrowSchema()
    assert {name: [each or [] for each in column] for name, column in columns.items()} == expected
    assert as_lists(reader.TensorAdapter().ToBatchTensors(batch)) == expected
    [tensors] = reader.TensorFlowDataset(tfxio.TensorFlowDatasetOptions(**options))
    assert as_lists(tensors) == expected
    return tensors


def test_fixed_lengths_are_dense_and_the_others_ragged(tmp_path):
    pairfold("pairs", *SAMPLE, "--compression=gzip", "--output", tmp_path, "--workers", 1)
    tensors = check_split(tmp_path, "val")
    assert isinstance(tensors["sim"], tf.Tensor)
    assert isinstance(tensors["tag_id_1"], tf.RaggedTensor)


@pytest.mark.parametrize("recipe", ["sequences", "parallel", "qa", "cloze", "tensors"])
def test_every_other_recipe(tmp_path, recipe):
    pairfold(*RECIPES[recipe], "--output", tmp_path, "--workers", 1)
    check_split(tmp_path, "val")


def test_real_features_with_no_kind_odd_names_and_an_unlabelled_test(tmp_path):
    trips = tf.data.TFRecordDataset(shared("tfrecords/gzip-taxi/data_tfrecord-00001-of-00002.gz"), "GZIP").take(400)
    items = [tf.train.Example.FromString(each) for each in trips.as_numpy_iterator()]
    for number, item in enumerate(items):
        item.MergeFrom(making.example(**{"id": number, 'a.b "哦"': [1, 2], "hollow": 0.5}))
        item.features.feature["hollow"].float_list.ClearField("value")
    flags = ["--items", making.write_items(tmp_path / "items", [each.SerializeToString() for each in items])]
    flags += ["--labels", making.write_rows(tmp_path / "labels", [(n, 399 - n, n % 2) for n in range(400)])]
    flags += ["--test-labels", making.write_rows(tmp_path / "test", [(1, 2), (3, 4)])]
    pairfold("pairs", *flags, "--output", tmp_path / "out", "--workers", 1)
    val = as_lists(check_split(tmp_path / "out", "val"))
    assert not any(val["pickup_census_tract_1"])
    assert {len(each) for each in val["company_1"]} == {0, 1}
    assert as_lists(check_split(tmp_path / "out", "test"))["row"] == [[0], [1]]
