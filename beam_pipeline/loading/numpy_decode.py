"""Serialized records to NumPy arrays, through tfx-bsl and Arrow. tf_decode.py is the same in TensorFlow."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx_bsl.coders import example_coder, sequence_example_coder

from beam_pipeline.errors import DataError
from beam_pipeline.formats import strings
from beam_pipeline.formats.strings import Array
from beam_pipeline.loading.columns import CLOZE_MASKS, CLOZE_TOKENS, Column

_TYPES = {"bytes": schema_pb2.BYTES, "float": schema_pb2.FLOAT, "int64": schema_pb2.INT}
_SEQUENCES = "##SEQUENCE##"


class Decoder:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        schema = schema_pb2.Schema()
        for column in columns:
            if not column.sequence:
                schema.feature.add(name=column.name, type=_TYPES[column.stored])
        if sequences := [column for column in columns if column.sequence]:
            struct = schema.feature.add(name=_SEQUENCES, type=schema_pb2.STRUCT).struct_domain
            for column in sequences:
                struct.feature.add(name=column.name, type=_TYPES[column.stored])
            self._coder = sequence_example_coder.SequenceExamplesToRecordBatchDecoder(
                _SEQUENCES, schema.SerializeToString()
            )
        else:
            self._coder = example_coder.ExamplesToRecordBatchDecoder(schema.SerializeToString())

    def lengths(self, records: list[bytes]) -> list[Array]:
        return [counts // column.values_per_entry for column, _, counts in self._parse(records)]

    def batch(self, records: list[bytes], cloze: bool) -> dict[str, Array]:
        batch = {}
        for column, values, counts in self._parse(records):
            array, lengths = _decode(column, values, counts)
            batch[column.name] = array
            if column.counted:
                batch[column.length_name] = lengths
        return _as_cloze(batch) if cloze else batch

    def singles(self, records: list[bytes]) -> Iterator[dict[str, Any]]:
        decoded = [(column, *_decode(column, values, counts)) for column, values, counts in self._parse(records)]
        for row in range(len(records)):
            single = {}
            for column, array, lengths in decoded:
                single[column.name] = array[row, : lengths[row]] if column.many and not column.width else array[row]
                if column.counted:
                    single[column.length_name] = lengths[row]
            yield single

    def _parse(self, records: list[bytes]) -> Iterator[tuple[Column, pa.Array, Array]]:
        """Each column's values, end to end, and how many of them each record has."""
        try:
            table = self._coder.DecodeBatch(records)
        except RuntimeError as error:
            raise DataError(f"a record does not match the manifest ({error}). Run pairfold verify.") from None
        for column in self._columns:
            lists = table[_SEQUENCES].field(column.name) if column.sequence else table[column.name]
            bounds, values = lists.offsets.to_numpy(), lists.values
            if column.sequence:
                bounds, values = values.offsets.to_numpy()[bounds], values.values
            yield column, values, np.diff(bounds)


def _require(good: Array, found: Array, message: tuple[str, str]) -> None:
    if not good.all():
        raise DataError(str(found[good.argmin()]).join(message))


def _decode(column: Column, values: pa.Array, counts: Array) -> tuple[Array, Array]:
    lengths, rest = np.divmod(counts, column.values_per_entry)
    if column.many:
        _require(rest == 0, counts, column.wrong_count())
    else:
        absent = (counts == 0) & (column.fill is not None)
        _require((counts == column.values_per_entry) | absent, counts, column.wrong_count())
    if column.varies and column.width:
        _require(lengths <= column.width, lengths, column.too_long())

    entries = _raw_entries(column, values) if column.raw else _plain_entries(column, values)
    if column.raw and column.width and lengths.max() > column.width:
        entries, lengths = entries[_sampled(lengths, column.width)], np.minimum(lengths, column.width)
    if column.fill is None:
        return np.array(entries), lengths  # a copy, since Arrow's memory is read-only

    width = (column.width or lengths.max()) if column.many else 1
    padded = np.empty((len(lengths), width, *column.shape), entries.dtype)
    present = np.arange(width) < lengths[:, None]
    padded[present], padded[~present] = entries, np.array(column.fill, entries.dtype)
    return (padded if column.many else padded[:, 0]), lengths


def _plain_entries(column: Column, values: pa.Array) -> Array:
    if column.stored == "bytes":
        flat = np.fromiter(values.to_pylist(), object, len(values))
    else:
        flat = values.to_numpy()
        if column.limits:
            _require((flat >= column.limits[0]) & (flat <= column.limits[1]), flat, column.out_of_range())
        flat = flat.astype(column.dtype, copy=False)
    return flat.reshape(-1, *column.shape)


def _raw_entries(column: Column, values: pa.Array) -> Array:
    data, bounds = strings.flat(values)
    sizes = np.diff(bounds)
    _require(sizes == column.entry_bytes, sizes, column.wrong_bytes())
    return data[bounds[0] : bounds[-1]].view(column.dtype).reshape(len(values), *column.shape)


def _sampled(lengths: Array, steps: int) -> Array:
    """The entries to keep: all of a short list, and of a long one `steps` from its first to its last."""
    step, length = np.arange(steps), lengths[:, None]
    within = np.where(length > steps, step * (length - 1) // max(steps - 1, 1), step)
    return (within + (np.cumsum(lengths) - lengths)[:, None])[step < length]


def _as_cloze(batch: dict[str, Array]) -> dict[str, Array]:
    shaped = {name: batch[name][..., None] for name in CLOZE_TOKENS if name in batch}
    for name in batch.keys() & CLOZE_MASKS:
        padded = batch[name]
        if name == "mask_pos":
            rows, width = batch["token_ids"].shape
            padded = padded + (np.arange(rows)[:, None] * width).astype(padded.dtype)
        shaped[name] = padded[np.arange(padded.shape[1]) < batch[f"{name}_length"][:, None]][:, None]
    return batch | shaped
