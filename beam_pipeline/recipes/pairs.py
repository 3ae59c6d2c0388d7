"""`pairs`: items joined with labelled pairs of their ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from beam_pipeline.errors import UsageError
from beam_pipeline.folds.split import Split
from beam_pipeline.formats.items import ItemSpec
from beam_pipeline.formats.labels import LabelSpec
from beam_pipeline.formats.rows import TextOptions
from beam_pipeline.transforms.describe_pairs import DescribePairs
from beam_pipeline.transforms.fold import Fold, Folding
from beam_pipeline.transforms.items import ReadItems
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.join import ROW, Join, Joining
from beam_pipeline.transforms.labels import ROLES, ReadLabels
from beam_pipeline.transforms.streams import Stream
from beam_pipeline.transforms.summary import Contents, settings_of
from beam_pipeline.transforms.write import WriteRecords


@dataclass(frozen=True)
class PairsRecipe:
    """`patterns` and `text` are by role: items, items-2, labels, extra-labels, val-labels, test-labels."""

    patterns: Mapping[str, Sequence[str]]
    split: Split = field(default_factory=Split)
    text: Mapping[str, TextOptions] = field(default_factory=dict)
    id_field: str = "id"
    id_field_2: str | None = None
    item_types: tuple[tuple[str, str], ...] = ()
    duplicate_items: str | None = None
    label_columns: tuple[str, ...] | None = None
    label_name: str = "sim"
    label_type: str = "float"
    negatives: int = 0

    def __post_init__(self) -> None:
        if "items" not in self.patterns and "items-2" not in self.patterns:
            raise UsageError("there are no items to join. Give --items, --items-2 or both.")
        if self.id_field_2 and "items-2" not in self.patterns:
            raise UsageError("--id-field-2 names the id of --items-2, which is not given. Add that, or drop it.")
        if self.label_columns and (len(self.label_columns) not in (2, 3) or not all(self.label_columns)):
            raise UsageError(f"--label-columns {','.join(self.label_columns)} must name two ids and perhaps a label.")
        if not self.label_name or self.label_name == ROW:
            raise UsageError(f"--label-name {self.label_name!r} cannot be used: {ROW!r} numbers test. Choose another.")
        if self.negatives < 0:
            raise UsageError(f"--negatives {self.negatives} is out of range. Give 0 or more.")
        if self.negatives and self.label_type == "text":
            raise UsageError("--negatives needs labels above 0, and --label-type text has none. Use float or int.")

    def inputs(self) -> Mapping[str, Sequence[str]]:
        return self.patterns

    def build(self, pipeline: Any, job: Job) -> None:
        separate = "items-2" in self.patterns
        label_bytes = sum(each.file.size for each in job.inputs(*ROLES))
        folding = Folding(self.split, separate, self.negatives, label_bytes)
        bare_id = None if "items" in self.patterns else "id" if self.id_field.isdigit() else self.id_field
        joining = Joining(self.label_name, self.duplicate_items, bare_id, folding.gathers, bool(self.negatives))

        def join_drawn(drawn: Stream) -> Stream:
            again = Join(job, replace(joining, lists_items=False))
            return ({**items, "probes": drawn} | "JoinDrawn" >> again).pairs

        items = self._read_items(pipeline, job)
        labels = pipeline | ReadLabels(job, self._label_specs(), not separate)
        joined = {**items, "probes": labels} | Join(job, joining)
        records = joined | Fold(job, folding, join_drawn if self.negatives else None)

        roles = tuple(ROLES[role] for role in self._label_specs())
        describe = DescribePairs(joining, self.label_type, self.split.by, separate, self.item_types, roles)
        settings = settings_of(self, job.output) | {"separate_ids": separate}
        records | WriteRecords(job, Contents("pairs", settings, self.split, describe, "label rows"))

    def _read_items(self, pipeline: Any, job: Job) -> dict[str, Stream]:
        def read(role: str, id_field: str, *sides: int) -> Any:
            spec = ItemSpec(f"--{role}", self.text.get(role, TextOptions()), id_field, self.item_types)
            return pipeline | f"Read {role}" >> ReadItems(job, spec, sides)

        if "items-2" not in self.patterns:
            return dict(zip(("first", "second"), read("items", self.id_field, 1, 2), strict=True))
        first = {"first": read("items", self.id_field, 1)[0]} if "items" in self.patterns else {}
        return {**first, "second": read("items-2", self.id_field_2 or self.id_field, 2)[0]}

    def _label_specs(self) -> dict[str, LabelSpec]:
        return {
            role: LabelSpec(
                f"--{role}",
                self.text.get(role, TextOptions()),
                self.label_columns,
                self.label_type,
                role == "test-labels",
            )
            for role in ROLES
            if role in self.patterns
        }
