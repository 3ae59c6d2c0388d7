"""The three steps of `pairfold pairs`, for a pipeline of one's own.

    {"items": examples, "labels": rows} | JoinPairs() | AssignFolds(folds=5) | WriteDataset("out")

What passes between them is private: hand each result to the next step as it is.
"""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.dataset import publish
from beam_pipeline.dataset.output import Output
from beam_pipeline.dataset.runs import new_run
from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.folds.parts import Role
from beam_pipeline.folds.split import Split
from beam_pipeline.formats import strings
from beam_pipeline.formats.items import ItemRows
from beam_pipeline.formats.rows import rejected_rows
from beam_pipeline.formats.strings import BYTES, Array
from beam_pipeline.formats.tables import values
from beam_pipeline.formats.tfrecord import Block
from beam_pipeline.transforms.describe_pairs import DescribePairs
from beam_pipeline.transforms.facts import Facts
from beam_pipeline.transforms.fold import Fold, Folding
from beam_pipeline.transforms.items import ItemMaker
from beam_pipeline.transforms.job import Input, Job
from beam_pipeline.transforms.join import Join, Joined, Joining
from beam_pipeline.transforms.labels import label_facts, probes
from beam_pipeline.transforms.parcels import ELEMENT, Stash
from beam_pipeline.transforms.rejects import reject
from beam_pipeline.transforms.streams import Composite, Stream, each, fork, step
from beam_pipeline.transforms.summary import Contents
from beam_pipeline.transforms.write import WriteRecords

_WORKERS = 16
_LABELS_AT_ONCE = 50_000
# The steps before WriteDataset keep every rejected row, since only it knows how many are allowed.
_UPSTREAM = Job(Output("unknown", max_rejected="100%"), "", Stash(), _WORKERS)


class JoinPairs(Composite):
    """Joins a dict of PCollections: "items", "labels", and "items_2" if the second side has its own ids.

    An item is a `tf.train.Example` or its bytes. A label is `(id, id, label)`, or `(id, id)` for label 1.
    """

    def __init__(
        self, *, id_field: str = "id", id_field_2: str | None = None, label_name: str = "sim", label_type: str = "float"
    ) -> None:
        super().__init__()
        values.check_type(label_type, "label_type")
        self._id_fields = {"items": id_field, "items_2": id_field_2 or id_field}
        self._label_name, self._label_type = label_name, label_type

    def expand(self, inputs: Mapping[str, Any]) -> Joined:
        if not isinstance(inputs, dict) or not {"items", "labels"} <= set(inputs) <= {"items", "items_2", "labels"}:
            raise UsageError('JoinPairs takes a dict of PCollections: "items", "labels", and perhaps "items_2".')
        if separate := "items_2" in inputs:
            first, second = self._items(inputs, "items", (1,))[0], self._items(inputs, "items_2", (2,))[0]
        else:
            first, second = self._items(inputs, "items", (1, 2))
        rows = inputs["labels"] | "BatchLabels" >> beam.BatchElements(_LABELS_AT_ONCE, _LABELS_AT_ONCE)
        labels, joining = step(rows, "Labels", _labels, self._label_type), Joining(self._label_name)
        joined: Any = {"first": first, "second": second, "probes": labels} | Join(_UPSTREAM, joining)
        joined.pairs.rows.pairfold = DescribePairs(joining, self._label_type, "", separate)
        return joined

    def _items(self, inputs: Mapping[str, Any], name: str, sides: tuple[int, ...]) -> tuple[Stream, Stream]:
        records = each(inputs[name], f"Serialize.{name}", _serialized)
        batches = records | f"Batch.{name}" >> beam.BatchElements(ELEMENT, ELEMENT, element_size_fn=len)
        items, second = fork(batches, f"Read.{name}", _items, name, sides, self._id_fields[name])
        return items, Stream(second)


class AssignFolds(Composite):
    """Divides what JoinPairs gave into folds. `split_by` is hash, stratified, first-id, item or none."""

    def __init__(self, *, split_by: str = "hash", folds: int | None = None, seed: int = 42) -> None:
        super().__init__()
        if split_by == "shuffle":
            raise UsageError("shuffle depends on the order of the rows, and a PCollection has none. Use hash.")
        self._split = Split.of(split_by, folds, seed)

    def expand(self, joined: Joined) -> Stream:
        if not isinstance(joined, Joined):
            raise UsageError("AssignFolds takes the result of JoinPairs.")
        describe = dataclasses.replace(joined.pairs.rows.pairfold, split_by=self._split.by)
        records = joined | Fold(_UPSTREAM, Folding(self._split, describe.separate_ids))
        settings = {"split_by": self._split.by, "folds": self._split.folds, "seed": self._split.seed}
        settings["separate_ids"] = describe.separate_ids
        records.rows.pairfold = Contents("pairs", settings, self._split, describe, "label rows")
        return records


class WriteDataset(Composite):
    """Writes and publishes what AssignFolds gave. The result is a PCollection with the dataset's path."""

    def __init__(
        self,
        output: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        compression: str = "none",
        shard_size: int = Output.shard_size,
        max_rejected: int | str = 0,
    ) -> None:
        super().__init__()
        path = os.fspath(output)
        path = os.path.abspath(os.path.expanduser(path)) if path and storage.is_local(path) else path
        self._output = Output(path, overwrite, compression, shard_size, max_rejected=str(max_rejected))

    def expand(self, records: Stream) -> Any:
        if not isinstance(records, Stream) or not hasattr(records.rows, "pairfold"):
            raise UsageError("WriteDataset takes the result of AssignFolds.")
        run = new_run()
        publisher = publish.publisher(self._output, run)
        publisher.check()
        job = Job(self._output, publisher.folder, Stash(), _WORKERS)
        return each(records | WriteRecords(job, records.rows.pairfold), "Publish", _publish, self._output, run)


def _publish(folder: str, output: Output, run: str) -> Iterator[str]:
    publisher = publish.publisher(output, run)
    if not publisher.committed():  # this step may be tried twice
        publisher.publish_unclaimed(publish.staged(folder))
    yield output.path


def _row_ids(count: int) -> Array:
    """Elements have no file and line, so these only tell them apart."""
    return (int.from_bytes(os.urandom(8)) >> 2) + np.arange(count)


def _serialized(item: Any) -> Iterator[bytes]:
    if not isinstance(item, bytes) and not hasattr(item, "SerializeToString"):
        raise DataError(
            f"an item is a {type(item).__name__}. JoinPairs takes tf.train.Example messages or their bytes."
        )
    yield item if isinstance(item, bytes) else item.SerializeToString()


def _items(records: list[bytes], name: str, sides: tuple[int, ...], id_field: str) -> Iterator[Any]:
    maker = ItemMaker(_UPSTREAM, sides, id_field, Input(0, name, name, storage.File(name, 0)))
    row_ids = _row_ids(len(records))
    yield from maker.add(ItemRows(Block.of(pa.array(records, BYTES)), row_ids, rejected_rows(), False), row_ids)
    yield from maker.flush()
    yield Facts(samples={f"id name {side}": [id_field] for side in sides})


def _text(cell: Any) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else "" if cell is None else str(cell)


def _labels(rows: list[Sequence[Any]], label_type: str) -> Iterator[Any]:
    if wrong := [row for row in rows if not isinstance(row, tuple | list) or len(row) not in (2, 3)]:
        raise DataError(f"a label is {wrong[0]!r:.100}. JoinPairs takes (id, id, label) or (id, id).")
    first, second, cells = (pa.array([_text((*row, 1)[at]) for row in rows], pa.large_string()) for at in range(3))
    labels = values.parse_labels(cells, label_type, False)
    table = pa.table({"first": first.view(BYTES), "second": second.view(BYTES), "label": labels})
    no_id = (strings.sizes(first) == 0) | (strings.sizes(second) == 0)
    bad, row_ids = no_id | labels.is_null().to_numpy(zero_copy_only=False), _row_ids(len(rows))
    why = {True: ("bad_row", "an id is empty"), False: ("bad_label", f"the label is not a usable {label_type}")}
    found = ((repr(rows[at]), why[bool(no_id[at])]) for at in np.flatnonzero(bad))
    yield from reject(_UPSTREAM, row_ids[bad], rejected_rows((0, each[0], text, each[1]) for text, each in found))
    yield label_facts(table.filter(~bad), int(bad.sum()), Role.MAIN)
    yield from probes(_UPSTREAM, table.filter(~bad), row_ids[~bad], Role.MAIN)
