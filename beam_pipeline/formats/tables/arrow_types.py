"""Arrow's many types as the three that a tf.Example has, or as text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from beam_pipeline.errors import DataError
from beam_pipeline.formats import strings
from beam_pipeline.formats.tables.batch import TEXT, Batch, mask
from beam_pipeline.formats.tables.values import FLOAT32_OVERFLOW, explain, is_empty, parse_numbers, trim

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_BYTES = (types.is_binary, types.is_large_binary, types.is_fixed_size_binary, types.is_binary_view)
_TEXTS = (types.is_string, types.is_large_string, types.is_string_view, types.is_decimal, types.is_temporal, *_BYTES)


def flattened(table: pa.Table) -> pa.Table:
    while any(map(types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _inner(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return _inner(kind.storage_type)
    return _inner(kind.value_type) if types.is_dictionary(kind) else kind


def _plain(column: pa.Array) -> pa.Array:
    if isinstance(column.type, pa.BaseExtensionType):
        return _plain(column.storage)
    return _plain(column.dictionary_decode()) if types.is_dictionary(column.type) else column


def is_list(kind: pa.DataType) -> bool:
    return isinstance(_inner(kind), _LISTS) and not types.is_map(_inner(kind))


def kind_of(path: str, name: str, kind: pa.DataType, lists: bool) -> str:
    """int, float, text or, for a column of nothing but nulls, empty."""
    value = _inner(_inner(kind).value_type if lists and is_list(kind) else kind)
    if types.is_null(value):
        return "empty"
    if types.is_integer(value) or types.is_boolean(value):
        return "int"
    if types.is_floating(value):
        return "float"
    if any(test(value) for test in _TEXTS):
        return "text"
    wanted = "numbers, text or a flat list of them" if lists else "a number or text"
    raise DataError(f"{path}: column {name!r} has the type {kind}; expected {wanted}. Convert it or leave it out.")


def _text(column: pa.Array) -> pa.Array:
    """Times are written as in ISO 8601 and decimals with all their digits, so neither loses anything."""
    kind = column.type
    if types.is_timestamp(kind):
        plain = pc.replace_substring(column.cast(pa.timestamp(kind.unit)).cast(TEXT), " ", "T")
        return _suffixed(plain, "Z") if kind.tz else plain
    if types.is_duration(kind):
        return _suffixed(column.cast(pa.int64()).cast(TEXT), kind.unit)
    return column.cast(strings.BYTES if any(test(kind) for test in _BYTES) else TEXT)


def _suffixed(column: pa.Array, suffix: str) -> pa.Array:
    return pc.binary_join_element_wise(column, pa.scalar(suffix, TEXT), pa.scalar("", TEXT))


def as_text(batch: Batch, name: str, exact: bool, reason: str) -> Batch:
    """With a column as the cells that a CSV file would have. An `exact` one holds ids; a label keeps every digit."""
    column = _plain(batch.columns[name])
    if types.is_floating(column.type):
        digits = {16: 11, 32: 24, 64: 53}[column.type.bit_width]
        column = column.cast(pa.float64() if exact or digits > 24 or name == "label" else pa.float32())
        if exact:  # pandas turns a column of integers into floats as soon as one is missing
            values = column.fill_null(0).to_numpy()
            inexact = ~(np.abs(values) < 2.0**digits) | (values != np.floor(values))
            batch = batch.reject(inexact, reason, lambda id_: f"the id {id_!r} is not an exact integer", column)
            column = column.filter(~inexact).cast(pa.int64())
    column = _text(column)
    if column.type == strings.BYTES:
        try:
            column = column.cast(TEXT)
        except pa.ArrowInvalid:
            bad = np.array(
                [(cell or b"").decode(errors="ignore").encode() != (cell or b"") for cell in column.to_pylist()]
            )
            batch, column = batch.reject(bad, reason, "bytes that are not UTF-8 text"), column.filter(~bad).cast(TEXT)
    return batch.with_column(name, column.fill_null(""))


def as_numbers(batch: Batch, name: str, kind: str, decimal_comma: bool) -> Batch:
    """With a column of text as numbers, and without the items whose cells are none. An empty cell is null."""
    cells = trim(batch.columns[name])
    numbers = parse_numbers(cells, kind, decimal_comma, finite=False)
    bad = mask(numbers.is_null()) & ~is_empty(cells)
    return batch.with_column(name, numbers).reject(
        bad, "bad_item", lambda cell: f"{name}: {explain(cell, kind)}", cells
    )


def as_feature(batch: Batch, name: str, kind: str) -> Batch:
    """With a column as values, or lists of values, of this kind; without the items whose values do not fit it."""
    column = _plain(batch.columns[name])
    listed = is_list(column.type)
    values = _plain(column.flatten()) if listed else column
    bad, detail = np.zeros(len(values), bool), ""
    if kind == "empty" or types.is_null(values.type):
        values = values.cast({"int": pa.int64(), "float": pa.float32(), "text": TEXT}.get(kind, values.type))
    elif kind == "text":
        values = _text(values)
    elif kind == "float":
        values = values.cast(pa.float64(), safe=False) if values.type != pa.float32() else values
        if values.type == pa.float64():
            bad = mask(pc.and_(pc.is_finite(values), pc.greater_equal(pc.abs(values), FLOAT32_OVERFLOW)))
        values, detail = values.cast(pa.float32()), "a number that overflows float32"
    else:
        if values.type == pa.uint64():
            bad = values.fill_null(0).to_numpy() >= 2**63
        values, detail = values.cast(pa.int64(), safe=False), "an integer that does not fit int64; save it as a string"
    if listed:
        if values.null_count:
            bad, detail = bad | mask(values.is_null()), f"{detail}, or a null" if bad.any() else "a null in its list"
        bounds = strings.bounds_of(pc.list_value_length(column).fill_null(0).to_numpy())
        bad = np.diff(strings.bounds_of(bad)[bounds]) > 0
        values = pa.LargeListArray.from_arrays(bounds, values, mask=column.is_null())
    return batch.with_column(name, values).reject(bad, "bad_item", f"{name!r} holds {detail}")
