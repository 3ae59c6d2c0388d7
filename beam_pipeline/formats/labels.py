"""Label files: rows of two ids and perhaps a label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.formats.rows import Rows, TextOptions
from beam_pipeline.formats.strings import BYTES
from beam_pipeline.formats.tables import values
from beam_pipeline.formats.tables.batch import TEXT, mask
from beam_pipeline.formats.tables.columns import ColumnSource, ColumnSpec, read_batches, survey_columns
from beam_pipeline.formats.tables.delimited import Delimited
from beam_pipeline.formats.tables.header import LABEL_WORDS, word_set, words
from beam_pipeline.formats.tables.names import shown
from beam_pipeline.formats.tables.text import Span

_SIDE_WORDS = word_set(
    "id ids idx index key no a b i j x y u v l r left right first second one two source target src tgt dst from to "
    "anchor positive negative pos neg other"
)
_TABLE_WORDS = frozenset(["table", "ltable", "rtable", "tablea", "tableb"])


@dataclass(frozen=True)
class LabelSpec:
    """`columns` are two or three names or positions. With `optional_label`, a file may lack the third of them."""

    flag: str
    options: TextOptions
    columns: tuple[str, ...] | None
    label_type: str
    optional_label: bool = False


@dataclass(frozen=True)
class LabelSource:
    """`names` are what the file calls its two id columns, if it names them."""

    file: storage.File
    spans: tuple[Span, ...]
    labelled: bool
    names: tuple[str, ...] | None
    warnings: tuple[str, ...]
    columns: ColumnSource
    label_type: str


def survey_labels(file: storage.File, spec: LabelSpec, span_bytes: int) -> LabelSource:
    values.check_type(spec.label_type, "--label-type")
    optional = spec.optional_label or len(spec.columns or ()) < 3
    wanted = ColumnSpec(spec.flag, spec.options, spec.columns, 3, spec.label_type != "text", optional)
    columns = survey_columns(file, wanted, span_bytes, ids=True)
    if names := columns.names:
        columns = replace(columns, ragged=False)  # under a header, an extra cell means that others have shifted
        if not spec.columns:
            _check_order(file.path, names)
    labelled, warnings, table = columns.width == 3, columns.warnings, columns.table
    if (
        not (labelled or names or spec.columns or spec.optional_label)
        and isinstance(table, Delimited)
        and table.widest > 2
    ):
        warnings += (f"{file.path}: its third column is empty, so every pair gets the label 1.",)
    return LabelSource(file, columns.spans, labelled, names and names[:2], warnings, columns, spec.label_type)


def _is_label(name: str) -> bool:
    found = set(words(name))
    return bool(found & LABEL_WORDS - {"y", "match", "duplicate", "class"}) and "id" not in found


def _check_order(path: str, names: Sequence[str]) -> None:
    """Where ids are small numbers, labels and row numbers would pass for them."""
    numbered = names[0] in ("c1", "Unnamed: 0") and names[1] != "c2"
    if numbered or (any(map(_is_label, names[:2])) and not any(map(_is_label, names[2:]))):
        raise DataError(
            f"{path} has the columns {shown(names)}, which do not look like id, id, label. "
            "Name them in that order with --label-columns."
        )


def suggests_two_tables(names: Sequence[str] | None) -> bool:
    """Whether the names of the two id columns speak of different kinds of item, as query-id and corpus-id do."""
    if not names:
        return False
    first, second = (set(words(name)) for name in names[:2])
    if (first | second) & _TABLE_WORDS:
        return True
    first, second = first - _SIDE_WORDS, second - _SIDE_WORDS
    return bool(first and second) and not first & second


def read_labels(source: LabelSource, span: Span) -> Iterator[Rows]:
    """Columns `first`, `second`, `label` and `line`."""
    kind = source.label_type
    for batch in read_batches(source.columns, span, ids=2):
        first, second = (values.trim(batch.columns[place]) for place in "01")
        cells = batch.columns["2"] if source.labelled else pa.repeat(pa.scalar("1", TEXT), len(first))
        batch = replace(batch, columns={"first": first.view(BYTES), "second": second.view(BYTES), "label": cells})
        batch = batch.reject(values.is_empty(first) | values.is_empty(second), "bad_row", "an id is empty")
        cells = batch.columns["label"]
        labels = values.parse_labels(cells, kind, source.columns.decimal_comma)
        batch = batch.with_column("label", labels).reject(
            mask(labels.is_null()), "bad_label", lambda cell: f"the label {values.explain(cell, kind)}", cells
        )
        yield Rows(batch.table(), batch.rejected())
