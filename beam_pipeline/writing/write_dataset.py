"""WriteDataset, which writes folded pairs as a dataset, with their leakage."""

import functools
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.conflicts import steps as conflicts
from beam_pipeline.conflicts.settings import Judging
from beam_pipeline.dataset import publish
from beam_pipeline.dataset.output import Output
from beam_pipeline.dataset.runs import new_run
from beam_pipeline.engine.steps import Branches, FlatMapTo, on_each
from beam_pipeline.errors import UsageError
from beam_pipeline.job import schemas
from beam_pipeline.job.ledger import FlatMapAndCount
from beam_pipeline.pairs import changed
from beam_pipeline.pairs.origin import Origin, look_back
from beam_pipeline.records import encode, strings
from beam_pipeline.records.strings import BYTES, whole
from beam_pipeline.settings import Subset, from_keywords
from beam_pipeline.similar import steps as similar
from beam_pipeline.splits import leakage, placement
from beam_pipeline.splits.leakage_steps import CountLeakage
from beam_pipeline.splits.limits import Limits
from beam_pipeline.splits.split import Split
from beam_pipeline.splits.steps import AssignFolds
from beam_pipeline.writing.manifest import Contents, SideFile
from beam_pipeline.writing.place import with_sort_keys
from beam_pipeline.writing.steps import WriteRecords

KEYWORDS = Subset(Output, without=("layout",)), Limits


class WriteDataset(beam.PTransform):
    """Writes and publishes what AssignFolds gave. The result is a PCollection with the dataset's path.

    The keywords are the command's flags for the output, and `max_leakage`.

    The command passes its Output, the `split`, the pairs' `origin` and the `limits` instead. It holds the output
    during the whole run and publishes it afterwards, so the result is then the run's folder, with its manifest staged.
    """

    def __init__(
        self,
        output: str | os.PathLike[str] | Output,
        split: Split | None = None,
        origin: Origin | None = None,
        limits: Limits | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__()
        if not isinstance(output, Output):
            path = os.fspath(output)
            path = os.path.abspath(os.path.expanduser(path)) if path and storage.is_local(path) else path
            output, limits = from_keywords("WriteDataset", {**keywords, "output": path}, *KEYWORDS)
        self._output: Output = output
        self._split, self._origin, self._limits = split, origin, limits or Limits()

    @beam.typehints.no_annotations
    def expand(self, pairs: Branches) -> beam.PCollection[str]:
        if self._split and self._origin:
            return self._stage(pairs, self._split, self._origin)
        steps, origin, untouched = look_back(pairs, AssignFolds, "WriteDataset takes the result of AssignFolds")
        if len({step.split for step in steps}) != 1:
            raise UsageError("WriteDataset takes the result of AssignFolds, and of several only if their splits agree.")
        split = steps[0].split
        if not untouched:
            pairs = changed.restore(pairs, origin, untouched, split.item_fields, schemas.FOLDED)
        publisher = publish.publisher(self._output, run := new_run())
        publisher.check()
        origin = replace(origin, job=replace(origin.job, output=self._output, folder=publisher.folder))
        self._limits.check_measured(leakage.measured(split, origin.near is not None))
        origin = replace(origin, settings={**origin.settings, **self._limits.recorded()})
        pairs = pairs | conflicts.CheckLabels(origin, Judging(origin.joining.separate_ids))
        return self._stage(pairs, split, origin) | "Publish" >> FlatMapTo(str, _publish, self._output, run)

    def _stage(self, pairs: Branches, split: Split, origin: Origin) -> beam.PCollection[str]:
        ledger, joining = origin.ledger, origin.joining
        settings = {**origin.settings, **self._output.recorded(), "separate_ids": joining.separate_ids}
        side_files: dict[str, SideFile] = {
            placement.NAME: placement.to_file,
            conflicts.NAME: conflicts.to_file,
            similar.NAME: functools.partial(similar.to_file, joining.separate_ids),
        }
        contents = Contents("pairs", settings, split, origin.describe, "label rows", side_files, limits=self._limits)
        if origin.changed:
            pairs = pairs | "Relabel" >> FlatMapAndCount(ledger, changed.relabelled, joining.label_name)
            describe = functools.partial(changed.describe_changed, origin.describe)
            contents = replace(contents, describe=describe, has_own_steps=True)
        pairs | CountLeakage(split, origin)
        records = on_each(pairs, "Order", lambda: FlatMapAndCount(ledger, _order, split.seed, schema=schemas.RECORDS))
        return records | WriteRecords(origin.job, ledger, contents)


def _order(pairs: pa.Table, seed: int) -> Iterator[Any]:
    """A record follows from its ids, its label and the features that its row brought, so only equal records tie."""
    ids, label = [whole(pairs[f"id_{side}"]).fill_null(b"") for side in schemas.sides_of(pairs)], whole(pairs["label"])
    label = label.fill_null(b"") if label.type == BYTES else strings.fixed(label.fill_null(0).to_numpy())
    own = [encode.entries("", pairs[name]) for name in sorted(pairs.column_names) if name.startswith(schemas.FEATURE)]
    return with_sort_keys(pairs, seed, *ids, label, *own)


def _publish(folder: str, output: Output, run: str) -> Iterator[str]:
    publisher = publish.publisher(output, run)
    if not publisher.committed():  # this step may be tried twice
        publisher.publish_unclaimed(publish.staged(folder))
    yield output.path
