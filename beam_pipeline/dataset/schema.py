"""schema.pbtxt: the manifest's features as a TensorFlow Metadata schema."""

from typing import Any

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from beam_pipeline.dataset.manifest import Feature

NAME = "schema.pbtxt"
SEQUENCE = "##SEQUENCE##"  # where tfx-bsl looks for a SequenceExample's feature lists
_TYPES = {"bytes": schema_pb2.BYTES, "float": schema_pb2.FLOAT, "int64": schema_pb2.INT}


def schema_of(features: dict[str, Feature]) -> Any:
    """Each feature's tensor is stated too: TFXIO infers none when it parses a SequenceExample for tf.data."""
    schema = schema_pb2.Schema()
    tensors = schema.tensor_representation_group[""].tensor_representation
    for name, feature in features.items():
        if not feature.sequence:
            _add(schema.feature.add(name=name, type=_TYPES[feature.type]), tensors[name], feature)
    if steps := {name: feature for name, feature in features.items() if feature.sequence}:
        lists = schema.feature.add(name=SEQUENCE, type=schema_pb2.STRUCT).struct_domain
        for name, feature in steps.items():
            lists.feature.add(name=name, type=_TYPES[feature.type])
            tensors[name].ragged_tensor.feature_path.step.extend([SEQUENCE, name])
    return schema


def _add(entry: Any, tensor: Any, feature: Feature) -> None:
    if feature.min_length:
        entry.presence.min_fraction, entry.presence.min_count = 1.0, 1
    if feature.min_length == feature.max_length > 0:
        entry.shape.dim.add(size=feature.max_length)
        tensor.dense_tensor.column_name = entry.name
        tensor.dense_tensor.shape.CopyFrom(entry.shape)
        return
    if feature.max_length:
        entry.value_count.min, entry.value_count.max = feature.min_length, feature.max_length
    tensor.ragged_tensor.feature_path.step.append(entry.name)


def schema_text(features: dict[str, Feature]) -> bytes:
    return text_format.MessageToString(schema_of(features), as_utf8=True).encode()
