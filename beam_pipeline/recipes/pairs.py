"""`pairs`: items joined with labelled pairs of their ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam

from beam_pipeline.engine.steps import Tables
from beam_pipeline.errors import UsageError
from beam_pipeline.folds.split import Split
from beam_pipeline.formats.labels import LabelSpec
from beam_pipeline.formats.rows import TextOptions
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.manifest import Contents, settings_of
from beam_pipeline.transforms.pairs.describe import DescribePairs
from beam_pipeline.transforms.pairs.folds import AssignFolds, Folding
from beam_pipeline.transforms.pairs.join import Joining, JoinPairs
from beam_pipeline.transforms.pairs.leakage import CountLeakage
from beam_pipeline.transforms.pairs.negatives import AssignFoldsWithNegatives, NegativeSettings
from beam_pipeline.transforms.pairs.read_items import ReadItems
from beam_pipeline.transforms.pairs.read_labels import ROLES, ReadLabels
from beam_pipeline.transforms.pairs.settings import ItemSettings, LabelSettings
from beam_pipeline.transforms.pairs.write import WriteDataset


@dataclass(frozen=True)
class PairsRecipe:
    """`patterns` and `text` are by flag: items, items-2, labels, extra-labels, val-labels, test-labels."""

    patterns: Mapping[str, Sequence[str]]
    text: Mapping[str, TextOptions]
    split: Split = field(default_factory=Split)
    items: ItemSettings = field(default_factory=ItemSettings)
    labels: LabelSettings = field(default_factory=LabelSettings)
    drawing: NegativeSettings = field(default_factory=NegativeSettings)

    def build(self, pipeline: beam.Pipeline, job: Job) -> None:
        items = self._read_items(pipeline, job)
        labels = pipeline | ReadLabels(job, self._label_specs, not self._separate_ids)
        joined: Any = {**items, "labels": labels} | JoinPairs(job, self._joining)
        joined.pairs | self._assign_folds(job, items) | self._write_dataset(job)

    def __post_init__(self) -> None:
        if "items" not in self.patterns and not self._separate_ids:
            raise UsageError("there are no items to join. Give --items, --items-2 or both.")
        if self.items.id_field_2 and not self._separate_ids:
            raise UsageError("--id-field-2 names the id of --items-2, which is not given. Add that, or drop it.")
        if self.drawing.negatives and self.labels.label_type == "text":
            raise UsageError("--negatives needs labels above 0, and --label-type text has none. Use float or int.")

    def inputs(self) -> Mapping[str, Sequence[str]]:
        return self.patterns

    @property
    def _separate_ids(self) -> bool:
        return "items-2" in self.patterns

    @property
    def _label_specs(self) -> dict[str, LabelSpec]:
        return {flag: self.labels.spec(flag, self.text[flag]) for flag in ROLES if flag in self.patterns}

    @property
    def _joining(self) -> Joining:
        bare_id = None if "items" in self.patterns else "id" if self.items.id_field.isdigit() else self.items.id_field
        gathers = bool(self.drawing.negatives) or not self.split.streams
        return Joining(self.labels.label_name, self.items.duplicate_items, bare_id, gathers)

    @property
    def _folding(self) -> Folding:
        return Folding(self.split, self._separate_ids)

    def _read_items(self, pipeline: beam.Pipeline, job: Job) -> dict[str, Tables]:
        """The items of each flag, under the names that JoinPairs takes."""
        sides = {"items": (1,), "items-2": (2,)} if self._separate_ids else {"items": (1, 2)}
        return {
            flag.replace("-", "_"): pipeline
            | f"Read {flag}" >> ReadItems(job, self.items.spec(flag, self.text[flag]), its_sides, {})
            for flag, its_sides in sides.items()
            if flag in self.patterns
        }

    def _assign_folds(self, job: Job, items: Mapping[str, Tables]) -> beam.PTransform:
        if self.drawing.negatives:
            return AssignFoldsWithNegatives(job, self._folding, self.drawing, self._joining, items)
        return AssignFolds(job, self._folding)

    def _write_dataset(self, job: Job) -> WriteDataset:
        roles, separate = tuple(ROLES[flag] for flag in self._label_specs), self._separate_ids
        describe = DescribePairs(
            self._joining, self.labels.label_type, self.split.by, separate, self.items.item_types, roles
        )
        settings = settings_of(self, job.output) | {"separate_ids": separate}
        leakage = CountLeakage(job, self._folding, 1 + self.drawing.negatives)
        return WriteDataset(job, Contents("pairs", settings, self.split, describe, "label rows"), leakage)
