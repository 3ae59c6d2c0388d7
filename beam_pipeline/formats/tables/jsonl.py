"""Surveying and reading JSON Lines."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import orjson
import pyarrow as pa

from beam_pipeline.formats import strings
from beam_pipeline.formats.tables.batch import TEXT, Batch, Fault
from beam_pipeline.formats.tables.encoding import is_clean
from beam_pipeline.formats.tables.names import check_width
from beam_pipeline.formats.tables.scan import Scan
from beam_pipeline.formats.tables.text import Chunk, Span, Text, chunks, excerpt
from beam_pipeline.formats.tables.values import FLOAT32_OVERFLOW

MAX_DEPTH = 64
_CELLS = 1 << 19  # rows times columns in a batch: sparse rows must not become a huge dense table
_KINDS = {bool: "int", int: "int", float: "float", str: "text"}
_SCALARS = {"int": int, "float": float, "text": str}
_TYPES = {"int": pa.int64(), "float": pa.float64(), "text": TEXT, "empty": pa.null()}

Record: TypeAlias = dict[str, Any]


class Unusable(Exception):
    """What is wrong with one row."""


@dataclass(frozen=True)
class JsonLines:
    text: Text
    spans: tuple[Span, ...]
    names: tuple[str, ...]
    warnings: tuple[str, ...]
    size: int


def _flatten(source: Record, prefix: str, into: Record, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    for key, value in source.items():
        if type(value) is dict:
            _flatten(value, f"{prefix}{key}.", into, depth + 1)
        elif prefix + key in into:
            raise Unusable(f"two values are named {prefix + key!r}")
        else:
            into[prefix + key] = value


def _is_huge(value: Any) -> bool:
    if type(value) is list:
        try:
            return bool(value) and type(value[0]) is not str and (max(value) >= 2.0**63 or min(value) <= -(2.0**63))
        except TypeError:
            return False
    return type(value) is float and abs(value) >= 2.0**63


def _record(parsed: Any) -> Record:
    if type(parsed) is not dict:
        raise Unusable("not a JSON object")
    if dict not in map(type, parsed.values()):
        return parsed
    record: Record = {}
    _flatten(parsed, "", record, 1)
    return record


def _parse(line: bytes, text: Text) -> Record:
    try:
        try:
            record = _record(orjson.loads(line))
            if not any(map(_is_huge, record.values())):
                return record
        except orjson.JSONDecodeError:
            if not is_clean(line):
                raise Unusable(text.stray) from None
        # orjson rounds integers past 64 bits, and refuses the NaN that Python writes.
        record = _record(json.loads(line.decode().removeprefix("\ufeff")))
        json.dumps(record, ensure_ascii=False).encode()  # refuses half of a surrogate pair
        return record
    except RecursionError:
        raise Unusable(f"JSON nested more than {MAX_DEPTH} deep, which is the limit") from None
    except ValueError as error:
        raise Unusable(f"not valid JSON: {getattr(error, 'msg', error)}") from None


def records(text: Text, chunk: Chunk) -> Iterator[tuple[int, bytes, Record | Unusable]]:
    for number, line in enumerate(chunk.data.split(b"\n"), chunk.first_line):
        if line and not line.isspace() and not line.startswith(b"#"):
            try:
                yield number, line, _parse(line, text)
            except Unusable as error:
                yield number, line, error.with_traceback(None)


def survey_json(scan: Scan, watch: Callable[[int, Record], None] | None = None) -> JsonLines:
    names: Record = {}
    for chunk in scan.chunks:
        for number, _, record in records(scan.text, chunk):
            if isinstance(record, dict):
                if not record.keys() <= names.keys():
                    names.update(dict.fromkeys(record))
                    check_width(scan.text.file.path, len(names))
                if watch:
                    watch(number, record)
    return JsonLines(scan.text, scan.finish(), tuple(names), tuple(scan.warnings), scan.size)


def kind_of(name: str, value: Any) -> str:
    """int, float, text or, for a list of nothing, empty."""
    kind = _KINDS.get(type(value))
    if kind == "text" or (kind and abs(value) < 2**63):
        return kind
    values = value if type(value) is list else [value]
    kinds = {_KINDS.get(each) for each in set(map(type, values))}
    if None in kinds:
        raise Unusable(f"{name!r} is a list that holds null, lists or objects; a feature is a flat list")
    if "text" in kinds or not kinds:
        if len(kinds) > 1:
            raise Unusable(f"{name!r} is a list of both text and numbers")
        return "text" if kinds else "empty"
    if "float" not in kinds:
        if min(values) < -(2**63) or max(values) >= 2**63:
            raise Unusable(f"{name!r} holds an integer that does not fit int64; save it as a string")
        return "int"
    fits = min(values) > -FLOAT32_OVERFLOW and max(values) < FLOAT32_OVERFLOW
    if not fits and any(FLOAT32_OVERFLOW <= abs(each) != math.inf for each in values):
        raise Unusable(f"{name!r} holds a number that overflows float32")
    return "float"


def as_text(name: str, value: Any, exact: bool) -> str:
    """A value as the cell that a CSV file would have. An `exact` one is an id."""
    if type(value) is str:
        return value
    if value is None:
        return ""
    if type(value) is list:
        raise Unusable(f"{name!r} is a list; expected one value")
    if type(value) is int or not exact:
        return str(value).lower()
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    raise Unusable(f"the id {value!r} is neither text nor an exact integer")


def _column(values: list[Any], kind: str | None) -> pa.Array:
    if kind is None:
        return pa.array(values, TEXT)
    if set(map(type, values)) <= {_SCALARS.get(kind), type(None)}:
        return pa.array(values, _TYPES[kind])
    lists = [value if value is None or type(value) is list else [value] for value in values]
    if kind in ("int", "float"):
        number = int if kind == "int" else float
        lists = [value and list(map(number, value)) for value in lists]
    return pa.array(lists, pa.large_list(_TYPES[kind]))


def read_json(
    table: JsonLines, span: Span, convert: Callable[[Record], Record], kinds: Mapping[str, str], reason: str
) -> Iterator[Batch]:
    """Columns of the converted records: lists for the names in `kinds`, and text for any other."""
    for chunk in chunks(table.text, span):
        rows: list[Record] = []
        lines: dict[int, bytes] = {}
        faults: list[Fault] = []
        names: Record = {}
        for number, line, record in records(table.text, chunk):
            try:
                if isinstance(record, Unusable):
                    raise record
                rows.append(convert(record))
                lines[number] = line
                names.update(rows[-1])
            except Unusable as error:
                faults.append((number, reason, excerpt(line), str(error)))
            if len(rows) * len(names) + 8 * len(faults) > _CELLS:
                yield _batch(rows, lines, faults, names, kinds)
                rows, lines, faults, names = [], {}, [], {}
        yield _batch(rows, lines, faults, names, kinds)


def _batch(
    rows: list[Record], lines: dict[int, bytes], faults: list[Fault], names: Record, kinds: Mapping[str, str]
) -> Batch:
    def show(numbers: strings.Array) -> list[str]:
        return [excerpt(lines[number]) for number in numbers.tolist()]

    columns = {name: _column([row.get(name) for row in rows], kinds.get(name)) for name in names}
    return Batch(columns, np.array(list(lines), np.int64), show, tuple(faults))
