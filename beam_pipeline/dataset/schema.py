"""schema.pbtxt: the manifest's features as a TensorFlow Metadata schema."""

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from beam_pipeline.dataset.manifest import Feature

NAME = "schema.pbtxt"
_TYPES = {"bytes": schema_pb2.BYTES, "float": schema_pb2.FLOAT, "int64": schema_pb2.INT}
_SEQUENCE = "##SEQUENCE##"  # where tfx-bsl looks for a SequenceExample's feature lists


def schema_text(features: dict[str, Feature]) -> bytes:
    schema = schema_pb2.Schema()
    for name, feature in features.items():
        if feature.sequence:
            continue
        entry = schema.feature.add(name=name, type=_TYPES[feature.type])
        if feature.min_length:
            entry.presence.min_fraction, entry.presence.min_count = 1.0, 1
        if feature.min_length == feature.max_length > 0:
            entry.shape.dim.add(size=feature.max_length)
        elif feature.max_length:
            entry.value_count.min, entry.value_count.max = feature.min_length, feature.max_length
    if steps := {name: feature for name, feature in features.items() if feature.sequence}:
        lists = schema.feature.add(name=_SEQUENCE, type=schema_pb2.STRUCT).struct_domain
        for name, feature in steps.items():
            lists.feature.add(name=name, type=_TYPES[feature.type])
    return text_format.MessageToString(schema, as_utf8=True).encode()
