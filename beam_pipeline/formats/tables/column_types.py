"""The types of the columns of JSON items: int, float, text, or empty while a column has held no value."""

from beam_pipeline.errors import DataError
from beam_pipeline.formats.tables import jsonl, names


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
            kinds = jsonl.item_kinds(self.id_name, record)
        except jsonl.Unusable:
            return
        if kinds.items() <= self.types.items():
            return
        for name, kind in kinds.items():
            known = self.types.get(name, "empty")
            if (common := jsonl.common_type(known, kind)) is None:
                raise DataError(
                    f"{self._path}: feature {name!r} is {known} on line {self._lines[name]} and {kind} on line {line}. "
                    "A feature has one type: write its values alike."
                )
            self.types[name] = common
            if known == "empty":
                self._lines[name] = line
