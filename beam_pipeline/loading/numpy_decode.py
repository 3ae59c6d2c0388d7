"""Serialized records to NumPy arrays. tf_decode.py is the same in TensorFlow."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from beam_pipeline.errors import DataError
from beam_pipeline.formats import strings
from beam_pipeline.formats.strings import Array
from beam_pipeline.loading.columns import CLOZE_MASKS, CLOZE_TOKENS, Column
from beam_pipeline.loading.parse import Parsed, Parser
from beam_pipeline.loading.text import as_text


class Decoder:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self.parse = Parser(columns)

    def lengths(self, records: list[bytes]) -> list[Array]:
        parsed = self.parse(records)
        return [parsed[column.name].counts // column.values_per_entry for column in self._columns]

    def batch(self, records: list[bytes], cloze: bool) -> dict[str, Array]:
        return self.batch_of(self.parse(records), cloze)

    def batch_of(self, parsed: Parsed, cloze: bool) -> dict[str, Array]:
        batch = {}
        for column in self._columns:
            batch[column.name], lengths = _decode(column, *parsed[column.name])
            if column.counted:
                batch[column.length_name] = lengths
        return _as_cloze(batch) if cloze else batch

    def singles_of(self, parsed: Parsed) -> list[dict[str, Any]]:
        named: dict[str, Any] = {}
        for column in self._columns:
            array, lengths = _decode(column, *parsed[column.name])
            if column.many and not column.width:
                named[column.name] = [row[:length] for row, length in zip(array, lengths.tolist(), strict=True)]
            else:
                named[column.name] = array
            if column.counted:
                named[column.length_name] = lengths
        return [dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)]


def collate(columns: Sequence[Column], singles: Sequence[dict[str, Any]], cloze: bool) -> dict[str, Array]:
    """Single records as the batch that `Decoder.batch` makes of them. Keys that a caller has added are stacked too."""
    varying = {column.name: column for column in columns if column.many and not column.width}
    batch = {}
    for name, first in singles[0].items():
        values = [single[name] for single in singles]
        if name in varying:
            batch[name] = _padded(varying[name], np.concatenate(values), np.fromiter(map(len, values), np.int64))
        elif isinstance(first, bytes | str):
            batch[name] = np.fromiter(values, object, len(values))  # NumPy's own strings lose trailing zero bytes
        else:
            batch[name] = np.array(values)
    return _as_cloze(batch) if cloze else batch


def _require(good: Array, found: Array, message: Callable[[], tuple[str, str]]) -> None:
    if not good.all():
        raise DataError(str(found[good.argmin()]).join(message()))


def checked_lengths(column: Column, counts: Array) -> Array:
    """How many entries each record has, given its number of values, which must fit the column."""
    each = column.values_per_entry
    lengths = counts if each == 1 else counts // each
    if not column.many:
        _require(
            counts == each if column.fill is None else (counts == each) | (counts == 0), counts, column.wrong_count
        )
    elif each > 1:
        _require(counts % each == 0, counts, column.wrong_count)
    if column.varies and column.width:
        _require(lengths <= column.width, lengths, column.too_long)
    return lengths


def _decode(column: Column, values: pa.Array, counts: Array) -> tuple[Array, Array]:
    lengths = checked_lengths(column, counts)
    entries = raw_entries(column, values) if column.raw else _plain_entries(column, values)
    if column.raw and column.width and lengths.max() > column.width:
        entries, lengths = entries[_sampled(lengths, column.width)], np.minimum(lengths, column.width)
    if column.fill is None:
        return np.array(entries), lengths  # a copy, since Arrow's memory is read-only
    return _padded(column, entries, lengths), lengths


def _padded(column: Column, entries: Array, lengths: Array) -> Array:
    width = (column.width or lengths.max()) if column.many else 1
    padded = np.empty((len(lengths), width, *column.shape), entries.dtype)
    present = np.arange(width) < lengths[:, None]
    padded[present], padded[~present] = entries, np.array(column.fill, entries.dtype)
    return padded if column.many else padded[:, 0]


def _plain_entries(column: Column, values: pa.Array) -> Array:
    if column.stored == "bytes":
        flat = (as_text(column.name, values) if column.text else values).to_numpy(zero_copy_only=False)
    else:
        flat = values.to_numpy()
        if column.limits:
            _require((flat >= column.limits[0]) & (flat <= column.limits[1]), flat, column.out_of_range)
        flat = flat.astype(column.dtype, copy=False)
    return flat.reshape(-1, *column.shape)


def raw_entries(column: Column, values: pa.Array) -> Array:
    data, bounds = strings.flat(values)
    sizes = np.diff(bounds)
    _require(sizes == column.entry_bytes, sizes, column.wrong_bytes)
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
