"""From the elements of a user's own pipeline to our tables of items and of labels."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.dataset.output import Output
from beam_pipeline.engine.batching import with_columns
from beam_pipeline.engine.grouping import ELEMENT, Shuffling
from beam_pipeline.engine.steps import FlatMapTo, Function, Gather, Tables
from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.job import schemas
from beam_pipeline.job.counts import Warnings
from beam_pipeline.job.job import Input, Job
from beam_pipeline.job.ledger import REJECTED, FlatMapAndCount, Ledger
from beam_pipeline.job.rejects import reject
from beam_pipeline.job.roles import Role
from beam_pipeline.pairs.copy_steps import FindCopies
from beam_pipeline.pairs.describe import DescribePairs
from beam_pipeline.pairs.describe_items import DescribeItems
from beam_pipeline.pairs.origin import Origin
from beam_pipeline.pairs.read_items import ItemCounts, ItemMaker
from beam_pipeline.pairs.settings import ItemSettings, Joining, LabelSettings
from beam_pipeline.reading.steps import count_read, with_origin
from beam_pipeline.records.strings import BYTES, Array
from beam_pipeline.records.tfrecord import Block
from beam_pipeline.tables.items import ItemRows, ItemSpec, settle_types
from beam_pipeline.tables.labels import parse_pairs
from beam_pipeline.tables.mappings import as_mapping, read_mappings, survey_mappings
from beam_pipeline.tables.rows import TextOptions, rejected_rows

_LABELS_AT_ONCE = 50_000
_OWN_COLUMNS = r"label|joined_label|role|row|index|record|references|later_sides|part|order|tie|key|\w+_\d+"
# The steps before WriteDataset keep every rejected row, since only it knows the output and how many are allowed.
_JOB = Job(Output("unknown", max_rejected="100%"), "", Shuffling(workers=16), reads_files=False)


@dataclass(frozen=True)
class Reading:
    """The settings of JoinPairs."""

    items: ItemSettings
    labels: LabelSettings
    columns: tuple[str, ...] = field(kw_only=True)

    def __post_init__(self) -> None:
        if taken := [name for name in self.columns if re.fullmatch(_OWN_COLUMNS, name)]:
            raise UsageError(f"columns has {taken[0]!r}, which is the name of one of pairfold's own. Choose another.")

    def tables_of(self, inputs: object) -> tuple[dict[str, Tables], Origin]:
        """Adds the steps that read each of the inputs."""
        if not isinstance(inputs, dict) or not {"items", "labels"} <= set(inputs) <= {"items", "items_2", "labels"}:
            raise UsageError('JoinPairs takes a dict of PCollections: "items", "labels", and perhaps "items_2".')
        ledger, separate_ids, items = Ledger(), "items_2" in inputs, {}
        for name, sides in ({"items": (1,), "items_2": (2,)} if separate_ids else {"items": (1, 2)}).items():
            spec = self.items.spec(name.replace("_", "-"), TextOptions())
            items[name] = inputs[name] | f"Read {name}" >> _ReadItems(ledger, spec, sides)
        label_type = self.labels.label_type
        parse = FlatMapAndCount(ledger, _label_tables, label_type, self.columns, schema=schemas.LABELS, also=[REJECTED])
        labels = inputs["labels"] | beam.BatchElements(_LABELS_AT_ONCE, _LABELS_AT_ONCE) | "Labels" >> parse
        joining = Joining(label_name=self.labels.label_name, label_type=label_type, separate_ids=separate_ids)
        describe = DescribePairs(joining, DescribeItems(self.items.item_types))
        settings = self.items.recorded() | self.labels.recorded()
        copies = items | FindCopies(_JOB, joining)
        return {**items, "labels": labels}, Origin(_JOB, ledger, joining, items, copies, describe, settings)


class _ReadItems(beam.PTransform):
    """Gives schemas.ITEMS. Dicts and rows are read twice, since a column's type follows from all its values."""

    def __init__(self, ledger: Ledger, spec: ItemSpec, sides: tuple[int, ...]) -> None:
        super().__init__()
        self._ledger, self._spec, self._sides = ledger, spec, sides

    def expand(self, items: beam.PCollection[Any]) -> Tables:
        spec = self._spec

        def read(function: Function, *more: Any) -> FlatMapAndCount:
            arguments = spec, self._sides, *more
            return FlatMapAndCount(self._ledger, function, *arguments, schema=schemas.ITEMS, also=[REJECTED])

        examples = items | "Examples" >> FlatMapTo(bytes, _examples)
        examples = examples | "BatchExamples" >> beam.BatchElements(ELEMENT, ELEMENT, element_size_fn=len)
        dicts = items | "Dicts" >> FlatMapTo(Any, _dicts)
        dicts = dicts | "BatchDicts" >> beam.BatchElements(ELEMENT, ELEMENT, element_size_fn=_weight)
        surveys = dicts | "Survey" >> FlatMapTo(Any, lambda batch: [survey_mappings(batch, spec)])
        types = surveys | Gather() | "SettleTypes" >> FlatMapTo(Any, lambda found: [settle_types(found)])
        of_dicts = dicts | "ReadDicts" >> read(_of_dicts, beam.pvalue.AsSingleton(types, {}))
        return (examples | "ReadExamples" >> read(_of_examples), of_dicts) | beam.Flatten()


def new_row_ids(count: int) -> Array:
    """Elements have no file and line, so these only tell them apart."""
    return (int.from_bytes(os.urandom(8)) >> 2) + np.arange(count)


def _examples(item: Any) -> Iterator[bytes]:
    if isinstance(item, bytes):
        yield item
    elif hasattr(item, "SerializeToString"):
        yield item.SerializeToString()


def _dicts(item: Any) -> Iterator[dict[str, Any]]:
    if isinstance(item, bytes) or hasattr(item, "SerializeToString"):
        return
    if (found := as_mapping(item)) is None:
        raise DataError(
            f"an item is a {type(item).__name__}. "
            "JoinPairs takes tf.train.Example messages, their bytes, dicts or Beam rows."
        )
    yield found


def _weight(value: Any) -> int:
    """About how many bytes an item or one of its values holds."""
    if isinstance(value, dict):
        return sum(len(str(name)) + _weight(each) for name, each in value.items()) + 8
    if isinstance(value, list | tuple):
        return len(value) * _weight(value[0]) if value else 8
    return len(value) if isinstance(value, str | bytes) else getattr(value, "nbytes", 8)


def _of_examples(records: list[bytes], spec: ItemSpec, sides: tuple[int, ...]) -> Iterator[Any]:
    rows = ItemRows(Block.of(pa.array(records, BYTES)), np.arange(1, len(records) + 1), rejected_rows(), False)
    return _item_tables([rows], spec, sides)


def _of_dicts(
    items: list[dict[str, Any]], spec: ItemSpec, sides: tuple[int, ...], types: Mapping[str, str]
) -> Iterator[Any]:
    yield from _item_tables(read_mappings(items, spec, types), spec, sides)
    yield ItemCounts(column_types=set(types.items()))


def _item_tables(batches: Iterable[ItemRows], spec: ItemSpec, sides: tuple[int, ...]) -> Iterator[Any]:
    maker, first, name = ItemMaker(_JOB, sides, {}), new_row_ids(1)[0], spec.flag[2:].replace("-", "_")
    for rows in batches:
        yield from reject(_JOB, first + rows.rejected["line"].to_numpy(), rows.rejected)
        yield from maker.add(rows, first + rows.lines, spec.id_field, Input(0, name, name, storage.File(name, 0)))
        yield Warnings(set(rows.warnings))
    yield from maker.flush()


def _text(cell: object) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else "" if cell is None else str(cell)


def _label_tables(rows: list[Sequence[Any]], label_type: str, columns: Sequence[str]) -> Iterator[Any]:
    lengths = (3 + len(columns),) if columns else (2, 3)
    if wrong := [row for row in rows if not isinstance(row, tuple | list) or len(row) not in lengths]:
        forms = f"(id, id, label, {', '.join(columns)})" if columns else "(id, id, label) or (id, id)"
        raise DataError(f"a label is {wrong[0]!r:.100}. JoinPairs takes {forms}.")
    *ids, cells = (pa.array([_text((*row, 1)[at]) for row in rows], pa.large_string()) for at in range(3))
    parsed, first = parse_pairs(ids, cells, label_type), new_row_ids(1)[0]
    lines = parsed.table["line"].to_numpy()
    yield from reject(_JOB, first + parsed.rejected["line"].to_numpy(), parsed.rejected)
    yield count_read(len(rows), Role.MAIN)
    more = {name: pa.array([_text(row[at]) for row in rows], pa.large_string()) for at, name in enumerate(columns, 3)}
    table = with_columns(
        parsed.table.drop_columns("line"), **{name: each.take(lines - 1) for name, each in more.items()}
    )
    yield with_origin(table, Role.MAIN, first + lines)
