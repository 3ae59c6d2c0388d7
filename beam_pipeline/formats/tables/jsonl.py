"""Surveying and reading JSON Lines."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import orjson
import pyarrow as pa

from beam_pipeline.errors import DataError
from beam_pipeline.formats.tables.batch import TEXT, Batch, Fault, excerpt
from beam_pipeline.formats.tables.encoding import is_clean
from beam_pipeline.formats.tables.names import check_width
from beam_pipeline.formats.tables.scan import Scan
from beam_pipeline.formats.tables.table import Table, Wanted
from beam_pipeline.formats.tables.text import Chunk, Span, Text, chunks
from beam_pipeline.formats.tables.values import FLOAT32_OVERFLOW, SPACES

MAX_DEPTH = 64
_CELLS = 1 << 19  # rows times columns in a batch: sparse rows must not become a huge dense table
_KINDS = {bool: "int", int: "int", float: "float", str: "text"}
_SCALARS = {"int": int, "float": float, "text": str}
_TYPES = {"int": pa.int64(), "float": pa.float64(), "text": TEXT, "empty": pa.null()}

Record: TypeAlias = dict[str, Any]


class Unusable(Exception):
    """What is wrong with one row."""


@dataclass(frozen=True, kw_only=True)
class JsonLines(Table):
    text: Text

    def read(self, span: Span, wanted: Wanted) -> Iterator[Batch]:
        """A batch lacks those columns of `wanted.kinds` that none of its rows has."""
        kinds = wanted.kinds or {}
        texts = {name: self.names[at] if self.names else name for name, at in wanted.columns.items()}
        texts = {name: own for name, own in texts.items() if name not in kinds}
        for chunk in chunks(self.text, span):
            rows: dict[int, tuple[bytes, Record]] = {}
            faults: list[Fault] = []
            names = dict.fromkeys(texts)
            for number, line, record in records(self.text, chunk):
                try:
                    rows[number] = line, self._converted(record, texts, wanted)
                    names.update(rows[number][1])
                except Unusable as error:
                    faults.append((number, wanted.reason, excerpt(line), str(error)))
                if len(rows) * len(names) + 8 * len(faults) > _CELLS:
                    yield _batch(rows, faults, names, kinds)
                    rows, faults, names = {}, [], dict.fromkeys(texts)
            yield _batch(rows, faults, names, kinds)

    def _converted(self, record: Record | Unusable, texts: Mapping[str, str], wanted: Wanted) -> Record:
        if isinstance(record, Unusable):
            raise record
        row = {name: as_text(own, record.get(own), name in wanted.exact) for name, own in texts.items()}
        if wanted.kinds is not None:
            kinds = item_kinds(next(iter(texts.values()), ""), record)
            if not kinds.items() <= wanted.kinds.items():
                for name, kind in kinds.items():
                    if name not in wanted.kinds or common_type(wanted.kinds[name], kind) != wanted.kinds[name]:
                        raise DataError(f"{self.text.file.path} changed during the run. Run again when it is complete.")
            row |= {name: record[name] for name in kinds}
        return row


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
    return JsonLines(text=scan.text, spans=scan.finish(), names=tuple(names), warnings=tuple(scan.warnings))


def common_type(first: str, second: str) -> str | None:
    """The type that holds the values of both, if there is one."""
    kinds = {first, second} - {"empty"}
    return "float" if kinds == {"int", "float"} else None if len(kinds) > 1 else next(iter(kinds), "empty")


def item_kinds(id_name: str, record: Record) -> dict[str, str]:
    """The types of an item's values other than its id."""
    if not as_text(id_name, record.get(id_name), exact=True).strip(SPACES):
        raise Unusable(f"it has no {id_name!r}")
    return {name: kind_of(name, value) for name, value in record.items() if value is not None and name != id_name}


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


def _batch(
    rows: dict[int, tuple[bytes, Record]], faults: list[Fault], names: Record, kinds: Mapping[str, str]
) -> Batch:
    columns = {name: _column([row.get(name) for _, row in rows.values()], kinds.get(name)) for name in names}
    lines = np.array(list(rows), np.int64)
    return Batch(columns, lines, lambda some: [excerpt(rows[line][0]) for line in some.tolist()], tuple(faults))
