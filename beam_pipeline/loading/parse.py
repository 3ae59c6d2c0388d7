"""Serialized records to Arrow arrays: through tfx-bsl, or through protobuf where tfx-bsl has no build."""

import importlib.util
import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError

from beam_pipeline.errors import DataError
from beam_pipeline.formats import protos
from beam_pipeline.formats.strings import Array
from beam_pipeline.loading.columns import Column

_SEQUENCES = "##SEQUENCE##"
_ARROW_TYPES = {"bytes": pa.large_binary(), "float": pa.float32(), "int64": pa.int64()}


class Lists(NamedTuple):
    """One feature of some records."""

    values: pa.Array  # those of all the records, end to end
    counts: Array  # how many of them each record has


Parsed: TypeAlias = dict[str, Lists]


class Parser:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._parse = _TfxBsl(columns) if importlib.util.find_spec("tfx_bsl") else _Protobuf(columns)

    def __call__(self, records: list[bytes]) -> Parsed:
        try:
            return self._parse(records)
        except (RuntimeError, DecodeError) as error:
            raise DataError(f"a record does not match the manifest ({error}). Run pairfold verify.") from None


class _TfxBsl:
    def __init__(self, columns: Sequence[Column]) -> None:
        from tensorflow_metadata.proto.v0 import schema_pb2
        from tfx_bsl.coders import example_coder, sequence_example_coder

        self._columns = columns
        types = {"bytes": schema_pb2.BYTES, "float": schema_pb2.FLOAT, "int64": schema_pb2.INT}
        schema = schema_pb2.Schema()
        for column in columns:
            if not column.sequence:
                schema.feature.add(name=column.name, type=types[column.stored])
        if sequences := [column for column in columns if column.sequence]:
            struct = schema.feature.add(name=_SEQUENCES, type=schema_pb2.STRUCT).struct_domain
            for column in sequences:
                struct.feature.add(name=column.name, type=types[column.stored])
            self._coder = sequence_example_coder.SequenceExamplesToRecordBatchDecoder(
                _SEQUENCES, schema.SerializeToString()
            )
        else:
            self._coder = example_coder.ExamplesToRecordBatchDecoder(schema.SerializeToString())

    def __call__(self, records: list[bytes]) -> Parsed:
        table, parsed = self._coder.DecodeBatch(records), {}
        for column in self._columns:
            lists = table[_SEQUENCES].field(column.name) if column.sequence else table[column.name]
            bounds, values = lists.offsets.to_numpy(), lists.values
            if column.sequence:
                bounds, values = values.offsets.to_numpy()[bounds], values.values
            parsed[column.name] = Lists(values, bounds[1:] - bounds[:-1])
        return parsed


class _Protobuf:
    """Slower for small records, since it visits each feature of each record in Python."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns

    def __call__(self, records: list[bytes]) -> Parsed:
        # An Example parses as a SequenceExample whose context holds its features.
        examples = [protos.SequenceExample.FromString(record) for record in records]
        contexts, parsed = [example.context.feature for example in examples], {}
        for column in self._columns:
            if column.sequence:
                steps = (example.feature_lists.feature_list[column.name].feature for example in examples)
                lists = [[value for step in each for value in _values(column, step)] for each in steps]
            else:
                lists = [_values(column, context[column.name]) for context in contexts]
            values = pa.array(list(itertools.chain.from_iterable(lists)), _ARROW_TYPES[column.stored])
            parsed[column.name] = Lists(values, np.fromiter(map(len, lists), np.int64, len(lists)))
        return parsed


def _values(column: Column, feature: protos.Feature) -> list[bytes | float | int]:
    kind = feature.WhichOneof("kind")
    if kind is None:
        return []
    if kind != f"{column.stored}_list":
        raise DecodeError(f"feature {column.name} has a {kind}, not a {column.stored}_list")
    return getattr(feature, kind).value[:]
