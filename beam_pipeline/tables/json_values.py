"""One line of JSON as a flat record, and its values as cells or features."""

import json
import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import orjson
import pyarrow as pa

from beam_pipeline.records import strings
from beam_pipeline.tables.batch import TEXT
from beam_pipeline.tables.encoding import is_clean
from beam_pipeline.tables.values import FLOAT32_OVERFLOW, SPACES

MAX_DEPTH = 64
GIVEN = "given "  # marks a type that the user gave: values are converted to it, whatever their own type
_KINDS = {bool: "int", int: "int", float: "float", str: "text", bytes: "text"}  # bytes come only from mappings
_SCALARS = {"int": int, "float": float, "text": str}
_TYPES = {"int": pa.int64(), "float": pa.float64(), "text": TEXT, "empty": pa.null()}

Record: TypeAlias = dict[str, Any]


class Unusable(Exception):
    """What is wrong with one row."""


def _flatten(nested: Record, prefix: str, into: Record, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    for key, value in nested.items():
        if type(value) is dict:
            _flatten(value, f"{prefix}{key}.", into, depth + 1)
        elif prefix + key in into:
            raise Unusable(f"two values are named {prefix + key!r}")
        else:
            into[prefix + key] = value


def _is_vector(value: Any) -> bool:
    """Whether it is a list of numbers, the first of them a float, and all far within the range of int64.

    `hypot` passes over a list several times faster than any loop that looks at types or compares.
    """
    try:
        return type(value) is list and len(value) > 0 and type(value[0]) is float and math.hypot(*value) < 2.0**62
    except (TypeError, OverflowError):
        return False


def _is_huge(value: Any) -> bool:
    if type(value) is list:
        if _is_vector(value):
            return False
        try:
            return bool(value) and type(value[0]) is not str and (max(value) >= 2.0**63 or min(value) <= -(2.0**63))
        except TypeError:
            return False
    return type(value) is float and abs(value) >= 2.0**63


def flat_record(parsed: Any) -> Record:
    """The object with the fields of its inner objects as `outer.inner`."""
    if type(parsed) is not dict:
        raise Unusable("not a JSON object")
    if dict not in map(type, parsed.values()):
        return parsed
    record: Record = {}
    _flatten(parsed, "", record, 1)
    return record


def parse(line: bytes, stray: str, floats: Iterable[str] = ()) -> Record:
    """A line as a flat record, in which a lone NaN is a missing value. `stray` is the message for invalid bytes.

    A vector under one of the names in `floats` may come `_packed`, which spares it all further looks.
    """
    try:
        try:
            record = flat_record(orjson.loads(line))
            for name in floats:
                if _is_vector(record.get(name)):
                    record[name] = _packed(record[name])
            if not any(map(_is_huge, record.values())):
                return record
        except orjson.JSONDecodeError:
            if not is_clean(line):
                raise Unusable(stray) from None
        # orjson rounds integers past 64 bits, and refuses the NaN that Python writes.
        record = flat_record(json.loads(line.decode().removeprefix("\ufeff")))
        json.dumps(record, ensure_ascii=False).encode()  # refuses half of a surrogate pair
        return {name: None if type(value) is float and math.isnan(value) else value for name, value in record.items()}
    except RecursionError:
        raise Unusable(f"JSON nested more than {MAX_DEPTH} deep, which is the limit") from None
    except ValueError as error:
        raise Unusable(f"not valid JSON: {getattr(error, 'msg', error)}") from None


def common_type(first: str, second: str) -> str | None:
    """The type that holds the values of both, if there is one."""
    kinds = {first, second} - {"empty"}
    return "float" if kinds == {"int", "float"} else None if len(kinds) > 1 else next(iter(kinds), "empty")


def item_kinds(id_name: str | None, record: Record, known: Mapping[str, str]) -> dict[str, str]:
    """Checks that an item has an id, and gives the type of each of its other values that `known` names."""
    if id_name is not None and not as_text(id_name, record.get(id_name), exact=True).strip(SPACES):
        raise Unusable(f"it has no {id_name!r}")
    found = ((name, value) for name, value in record.items() if value is not None and name in known and name != id_name)
    return {name: _kind_of(name, value, known[name]) for name, value in found}


def _kind_of(name: str, value: Any, known: str) -> str:
    """int, float, text or, for a list of nothing, empty."""
    kind = _KINDS.get(type(value))
    if kind == known and (kind == "text" or abs(value) < 2**63):
        return known
    if type(value) is memoryview or _is_vector(value):
        return known if known.startswith(GIVEN) else "float"
    values = value if type(value) is list else [value]
    kinds = {_KINDS.get(each) for each in set(map(type, values))}
    if None in kinds:
        raise Unusable(
            f"{name!r} is a list that holds null, lists or objects, and a feature is a flat list; to leave it out, "
            "name the other columns with --item-columns"
        )
    if known.startswith(GIVEN):
        return known
    if "text" in kinds or not kinds:
        if len(kinds) > 1:
            raise Unusable(f"{name!r} is a list of both text and numbers; pass --item-types {name}:text")
        return "text" if kinds else "empty"
    if "float" not in kinds:
        if min(values) < -(2**63) or max(values) >= 2**63:
            raise Unusable(f"{name!r} holds an integer that does not fit int64; pass --item-types {name}:text")
        return "int"
    fits = min(values) > -FLOAT32_OVERFLOW and max(values) < FLOAT32_OVERFLOW
    if not fits and any(FLOAT32_OVERFLOW <= abs(each) != math.inf for each in values):
        raise Unusable(f"{name!r} holds a number that overflows float32; pass --item-types {name}:text")
    return "float"


def as_text(name: str, value: Any, exact: bool = False) -> str:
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


def as_texts(name: str, value: Any, fields: Sequence[str], exact: bool) -> list[str]:
    """A list, or one value, as cells. Of an object in the list, the first of `fields` that it has is taken."""
    cells = []
    for each in value if type(value) is list else [value]:
        if type(each) is not dict:
            cells.append(as_text(name, each, exact))
        elif found := [field for field in fields if field in each]:
            cells.append(as_text(name, each[found[0]], exact))
        else:
            raise Unusable(f"an object in {name!r} has no {fields[0]!r}; name a field in --label-columns: {name}.FIELD")
    return cells


def column(values: list[Any], kind: str | None, text: pa.DataType = TEXT) -> pa.Array:
    """The values as an Arrow column of this kind, or of text if `kind` is None.

    It is a column of lists if any value is a list. `text` is the Arrow type for text: a binary one can hold bytes.
    """
    if kind is None:
        return pa.array(values, TEXT)
    if kind.startswith(GIVEN):
        return _given(values, kind.removeprefix(GIVEN), text)
    held = text if kind == "text" else _TYPES[kind]
    if set(map(type, values)) <= {_SCALARS.get(kind), type(None)}:
        return pa.array(values, held)
    lists = [value if value is None or type(value) in (list, memoryview) else [value] for value in values]
    if kind == "float":
        return _float_lists(lists)
    if kind == "int":
        lists = [value and list(map(int, value)) for value in lists]
    return pa.array(lists, pa.large_list(held))


def _packed(value: Any) -> Any:
    """A list of numbers as float64, in which form `column` takes it too. Any other value stays as it is.

    `struct` converts three times as fast as Arrow does.
    """
    return memoryview(struct.pack(f"{len(value)}d", *value)).cast("d") if type(value) is list and value else value


def _float_lists(lists: list[Any]) -> pa.Array:
    numbers = np.frombuffer(b"".join([_packed(each) for each in lists if each]), np.float64)
    bounds = strings.bounds_of(np.array([len(each or ()) for each in lists], np.int64))
    return pa.LargeListArray.from_arrays(bounds, numbers, mask=pa.array([each is None for each in lists], pa.bool_()))


def _given(values: list[Any], kind: str, text: pa.DataType) -> pa.Array:
    """Values whose type the user gave, as text to parse like the cells of a CSV file. Floats can stay floats."""
    found: set[type] = set()
    for value in values:
        found.update(map(type, value) if type(value) is list else [type(value)])
    if kind.startswith("float") and found <= {float, type(None)}:
        return column(values, "float")

    def cell(value: Any) -> Any:
        return value if type(value) is bytes else as_text("", value)

    def cells(value: Any) -> Any:
        if type(value) is not list:
            return None if value is None or (value == "" and kind != "text") else cell(value)
        texts = list(map(cell, value))
        return f"[{','.join(texts)}]" if kind.endswith("s") else texts

    return column(list(map(cells, values)), "text", text)
