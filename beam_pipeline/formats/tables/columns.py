"""Some columns of any table, as text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from beam_pipeline import storage
from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.formats.rows import TextOptions
from beam_pipeline.formats.tables import arrow_types
from beam_pipeline.formats.tables.batch import Batch
from beam_pipeline.formats.tables.delimited import Delimited
from beam_pipeline.formats.tables.header import Expected, is_label_name
from beam_pipeline.formats.tables.kinds import sniff
from beam_pipeline.formats.tables.names import find, is_position, option, shown
from beam_pipeline.formats.tables.survey import survey_table
from beam_pipeline.formats.tables.table import Span, Table, Wanted


@dataclass(frozen=True)
class ColumnSpec:
    """The columns to read: `names`, of which the last is the label. With `optional_label`, a file may lack it.

    `columns` are what the user calls them. The first `ids` hold ids. `carried` pairs more names with columns,
    which a file may lack unless they are `required`.
    """

    flag: str
    options: TextOptions
    columns: tuple[str, ...] | None
    names: tuple[str, ...]
    numeric_label: bool
    optional_label: bool = False
    ids: int = 0
    carried: tuple[tuple[str, str], ...] = ()
    required: tuple[str, ...] = ()

    @property
    def columns_flag(self) -> str:
        return "--label-columns" if self.ids else "--columns"


@dataclass(frozen=True)
class ColumnSource:
    """`picked` holds the index in the table of each column that is read, by the name that it is read as."""

    file: storage.File
    table: Table
    spans: tuple[Span, ...]
    warnings: tuple[str, ...]
    picked: dict[str, int]
    exact: frozenset[str]
    ragged: bool

    @property
    def decimal_comma(self) -> bool:
        return self.picked.get("label") in self.table.decimal_commas


def survey_columns(file: storage.File, spec: ColumnSpec, span_bytes: int) -> ColumnSource:
    wanted, count, flag = spec.columns or (), len(spec.names), spec.columns_flag
    if wanted and len(wanted) not in (count, count - spec.optional_label):
        raise UsageError(f"{flag} {','.join(wanted)} names {len(wanted)} columns; expected {count}.")
    start = sniff(file)
    if start.kind == "tfrecord":
        raise DataError(f"{file.path} holds TFRecords or other binary data. {spec.flag} takes text or Parquet.")
    table = survey_table(file, start, spec.flag, spec.options, span_bytes, _expected(spec))
    carried = {name: index for name, column in spec.carried if (index := find(table.names, column)) is not None}
    for column in spec.required if table.names else ():
        if find(table.names, column) is None:
            raise DataError(f"{file.path} has no column {column!r}. It has {shown(table.names)}.")
    indices = _pick(file.path, table, spec, set(carried.values())) if table.names else range(len(wanted) or count)
    if len(set(indices)) < len(indices):
        raise UsageError(f"{flag} {','.join(wanted)} names one column of {file.path} twice.")
    picked = dict(zip(spec.names, indices, strict=False)) | carried
    for index in picked.values() if table.types else ():
        arrow_types.kind_of(file.path, table.names[index], table.types[index], lists=False)
    ragged = bool(wanted) and not (spec.ids and table.header)  # under a header, an extra cell has shifted the others
    exact = frozenset(spec.names[: spec.ids])
    return ColumnSource(file, table, table.spans, table.warnings, picked, exact, ragged)


def _expected(spec: ColumnSpec) -> Expected:
    columns, count, numeric = spec.columns or (), len(spec.names), None
    if spec.numeric_label and not columns:
        numeric = count - 1
    elif spec.numeric_label and len(columns) == count and is_position(columns[-1]):
        numeric = max(int(columns[-1]) - 1, 0)
    return Expected((*columns[: count - spec.optional_label], *spec.required), numeric, joined=spec.ids > 0)


def _pick(path: str, table: Table, spec: ColumnSpec, carried: set[int]) -> Sequence[int]:
    width, count, flag = len(table.names), len(spec.names), spec.columns_flag
    has = f"{width} column{'s' * (width != 1)} ({shown(table.names)})"
    hint = f" If that is wrong, pass {option(spec.flag, 'delimiter', 'SIGN')}." if isinstance(table, Delimited) else ""
    if not spec.columns:
        picked = [index for index in range(width) if index not in carried]
        if len(picked) < count:  # an id or the label may be carried too
            picked = [at for at in range(width) if at in picked or at < spec.ids or is_label_name(table.names[at])]
        if len(picked) > count:
            example = ",".join(str(index + 1) for index in range(count))
            raise DataError(f"{path} has {has}; expected {count}. Choose them, as in {flag} {example}.")
        if len(picked) < count - spec.optional_label:
            raise DataError(f"{path} has {has}; expected {count}.{hint}")
        return picked
    found = [find(table.names, column) for column in spec.columns]
    if None in found[: count - spec.optional_label]:
        if isinstance(table, Delimited) and width > 1:
            hint = "" if table.header else f" If it has a header, pass {option(spec.flag, 'header', 'yes')}."
        column = spec.columns[found.index(None)]
        raise DataError(f"{path} has no column {column!r}, which {flag} asks for. It has {has}.{hint}")
    return [index for index in found if index is not None]


def read_batches(source: ColumnSource, span: Span) -> Iterator[Batch]:
    """The picked columns as untrimmed text. Those of ids must be exact where the file has numbers."""
    wanted = Wanted(source.picked, "bad_row", exact=source.exact, ragged=source.ragged, padded=True)
    for batch in source.table.read(span, wanted):
        for name in source.picked:
            batch = arrow_types.as_text(batch, name, name in source.exact, "bad_row")
        yield batch
