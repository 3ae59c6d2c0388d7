"""The type of a column of items: int, float, text, or empty while it has held no value."""

from beam_pipeline.errors import DataError
from beam_pipeline.formats.tables import jsonl, names, values


def common_type(first: str, second: str) -> str | None:
    """The type that holds the values of both, if there is one."""
    kinds = {first, second} - {"empty"}
    return "float" if kinds == {"int", "float"} else None if len(kinds) > 1 else next(iter(kinds), "empty")


def json_item(id_name: str, record: jsonl.Record) -> tuple[str, dict[str, str]]:
    """A record's id and the types of its other values."""
    id_ = jsonl.as_text(id_name, record.get(id_name), exact=True).strip(values.SPACES)
    if not id_:
        raise jsonl.Unusable(f"it has no {id_name!r}")
    others = ((name, value) for name, value in record.items() if value is not None and name != id_name)
    return id_, {name: jsonl.kind_of(name, value) for name, value in others}


class JsonTypes:
    """The types in a JSON Lines file, gathered while it is surveyed. Rows that will be rejected have no say."""

    def __init__(self, path: str, id_field: str) -> None:
        self._path, self._id_field = path, id_field
        self._lines: dict[str, int] = {}
        self.id_name: str | None = None
        self.types: dict[str, str] = {}

    def add(self, line: int, record: jsonl.Record) -> None:
        if self.id_name is None:
            index = names.find(list(record), self._id_field)
            if index is None:
                return
            self.id_name = list(record)[index]
        try:
            _, kinds = json_item(self.id_name, record)
        except jsonl.Unusable:
            return
        if kinds.items() <= self.types.items():
            return
        for name, kind in kinds.items():
            known = self.types.get(name, "empty")
            if (common := common_type(known, kind)) is None:
                raise DataError(
                    f"{self._path}: feature {name!r} is {known} on line {self._lines[name]} and {kind} on line {line}. "
                    "A feature has one type: write its values alike."
                )
            self.types[name] = common
            if known == "empty":
                self._lines[name] = line
