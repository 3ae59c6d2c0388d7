"""`pairs`: items joined with labelled pairs of their ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import apache_beam as beam

from beam_pipeline.engine.steps import Tables
from beam_pipeline.errors import UsageError
from beam_pipeline.folds.split import Split
from beam_pipeline.formats.labels import LabelSpec
from beam_pipeline.formats.rows import TextOptions
from beam_pipeline.mining.settings import NegativeSettings
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.manifest import Contents, settings_of
from beam_pipeline.transforms.pairs.describe import DescribePairs
from beam_pipeline.transforms.pairs.describe_items import DescribeItems
from beam_pipeline.transforms.pairs.draw import Drawing
from beam_pipeline.transforms.pairs.folds import AssignFolds, Folding
from beam_pipeline.transforms.pairs.inline import ItemsOfTexts
from beam_pipeline.transforms.pairs.join import Joining, JoinPairs
from beam_pipeline.transforms.pairs.leakage import CountLeakage
from beam_pipeline.transforms.pairs.merge_sources import ReadSources
from beam_pipeline.transforms.pairs.negatives import AssignFoldsWithNegatives, for_joining, mined_fields
from beam_pipeline.transforms.pairs.read_labels import ROLES, ReadLabels
from beam_pipeline.transforms.pairs.row_numbers import NumberRows
from beam_pipeline.transforms.pairs.row_settings import RowSettings
from beam_pipeline.transforms.pairs.settings import ItemSettings, LabelSettings
from beam_pipeline.transforms.pairs.sources import (
    ItemSources,
    SourceSettings,
    check_items,
    id_name,
    item_sources,
    listed_inputs,
)
from beam_pipeline.transforms.pairs.write import WriteDataset
from beam_pipeline.transforms.sample import SampleRows


@dataclass(frozen=True)
class PairsRecipe:
    """`patterns` and `text` are by the flag of each input, such as items-2 or test-labels."""

    patterns: Mapping[str, Sequence[str]]
    text: Mapping[str, TextOptions]
    split: Split = field(default_factory=Split)
    items: ItemSettings = field(default_factory=ItemSettings)
    labels: LabelSettings = field(default_factory=LabelSettings)
    drawing: NegativeSettings = field(default_factory=NegativeSettings)
    rows: RowSettings = field(default_factory=RowSettings)
    sources: SourceSettings = field(default_factory=SourceSettings)

    def build(self, pipeline: beam.Pipeline, job: Job) -> None:
        items = self._read_items(pipeline, job)
        labels = pipeline | ReadLabels(job, self._label_specs, not self._separate_ids)
        if self.rows.row_numbers:
            labels = labels | NumberRows(job, items)
        if self.rows.sample:
            labels = labels | SampleRows(self.rows.sample, self.split.seed)
        if self.rows.inline:
            items = {"items": labels | ItemsOfTexts(job, self._sides["items"], self._fields("items"))}
        joined: Any = {**for_joining(items, self.drawing), "labels": labels} | JoinPairs(job, self._joining)
        joined.pairs | self._assign_folds(job, items) | self._write_dataset(job, items)

    def __post_init__(self) -> None:
        check_items(self._sources, self.rows.inline)
        if self.items.id_field_2 and not self._separate_ids:
            raise UsageError("--id-field-2 names the id of --items-2, which is not given. Add that, or drop it.")
        if self.drawing.negatives and self.labels.label_type == "text":
            raise UsageError("--negatives needs labels above 0, and --label-type text has none. Use float or int.")
        self.drawing.check_inputs(self.rows.inline or "items" in self._sources, self._separate_ids)
        self.labels.check_columns(self.drawing.ids)

    def inputs(self) -> Mapping[str, Sequence[str]]:
        return listed_inputs(self.patterns, self._sources.values())

    @property
    def _sources(self) -> dict[str, ItemSources]:
        return item_sources(self.patterns, self.text, self.items, self.sources)

    @property
    def _sides(self) -> dict[str, tuple[int, ...]]:
        later = tuple(range(2, self.drawing.sides + 1))
        return {"items": (1,), "items-2": later} if self._separate_ids else {"items": (1, *later)}

    def _fields(self, flag: str) -> dict[str, str]:
        return self._folding.fields | mined_fields(self.drawing, flag)

    @property
    def _separate_ids(self) -> bool:
        return "items-2" in self._sources

    @property
    def _label_specs(self) -> dict[str, LabelSpec]:
        carried, ids = self._folding.carried, self.drawing.ids
        specs = {flag: self.labels.spec(flag, self.text[flag], carried, ids) for flag in ROLES if flag in self.patterns}
        return {flag: self.rows.spec(spec) for flag, spec in specs.items()}

    @property
    def _joining(self) -> Joining:
        bare_id = id_name(self.items.id_field) if list(self._sources) == ["items-2"] else None
        gathers = bool(self.drawing.negatives) or self.split.gathers
        return Joining(self.labels.label_name, self.items.duplicate_items, bare_id, gathers, self.drawing.ids)

    @cached_property
    def _folding(self) -> Folding:
        return Folding.of(self.split, self._separate_ids, "extra-labels" in self.patterns)

    def _read_items(self, pipeline: beam.Pipeline, job: Job) -> dict[str, Tables]:
        """The items of each flag, under the names that JoinPairs takes."""
        return {
            flag.replace("-", "_"): pipeline
            | f"Read {flag}" >> ReadSources(job, sources, self._sides[flag], self._fields(flag))
            for flag, sources in self._sources.items()
        }

    def _assign_folds(self, job: Job, items: Mapping[str, Tables]) -> beam.PTransform:
        if self.drawing.negatives:
            drawing = Drawing(job, self.split, self.drawing, self.text.get("candidates", TextOptions()))
            return AssignFoldsWithNegatives(drawing, self._folding, self._joining, items)
        return AssignFolds(job, self._folding)

    def _write_dataset(self, job: Job, items: Mapping[str, Tables]) -> WriteDataset:
        roles, separate = tuple(ROLES[flag] for flag in self._label_specs), self._separate_ids
        of_items = DescribeItems.of(self.items.item_types, self._sources, self._sides)
        describe = DescribePairs(
            self._joining, self.labels.label_type, self.split.by, separate, of_items, roles, self.rows
        )
        settings = settings_of(self, job.output) | {"separate_ids": separate}
        leakage = CountLeakage(job, self._folding, list(items.values()), 1 + self.drawing.negatives)
        return WriteDataset(job, Contents("pairs", settings, self.split, describe, "label rows"), leakage)
