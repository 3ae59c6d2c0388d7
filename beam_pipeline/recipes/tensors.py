"""`tensors`: arrays of fixed shape."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from beam_pipeline.dataset.manifest import Feature
from beam_pipeline.errors import DataError
from beam_pipeline.folds.split import Split
from beam_pipeline.formats import encode, npz
from beam_pipeline.recipes.rows import RowsRecipe
from beam_pipeline.transforms.facts import Facts
from beam_pipeline.transforms.job import Input, Job
from beam_pipeline.transforms.place import empty_inputs, placed, row_feature, row_numbers, with_part
from beam_pipeline.transforms.read_rows import ReadRows
from beam_pipeline.transforms.summary import Contents, Description, settings_of
from beam_pipeline.transforms.write import WriteRecords

_ARRAYS = "arrays "


@dataclass(frozen=True, kw_only=True)
class TensorsRecipe(RowsRecipe):
    def build(self, pipeline: Any, job: Job) -> None:
        rows = pipeline | ReadRows(job, npz.Arrays(), self.text, _note_arrays)
        records = rows.then("Records", _records, self.split)
        records | WriteRecords(job, Contents("tensors", settings_of(self, job.output), self.split, self._describe))

    def _describe(self, facts: Facts) -> Description:
        kinds = sorted(topic for topic in facts.values if topic.startswith(_ARRAYS))
        if len(kinds) > 1:
            found = ", but ".join(f"{facts.samples[each][0]} has {each.removeprefix(_ARRAYS)}" for each in kinds[:2])
            raise DataError(f"the rows of all files must be alike: {found}. Save the same arrays in each.")
        features, row = facts.values[kinds[0]], row_feature(facts)
        if features.keys() & row.keys():
            raise DataError("an array is named 'row', which is the feature that numbers test. Rename it.")
        return Description(features | row, warnings=empty_inputs(facts, self.roles))


def _note_arrays(found: Input, source: npz.Archive) -> Facts:
    features = {each.name: Feature("bytes", dtype=each.dtype.name, shape=each.shape) for each in source.members}
    topic = _ARRAYS + " and ".join(f"{name!r} {each.dtype} {each.shape}" for name, each in features.items())
    return Facts(samples={topic: [found.shown]}, values={topic: features})


def _records(rows: pa.Table, split: Split) -> Iterator[Any]:
    arrays = {name.removeprefix(npz.PREFIX): rows[name] for name in rows.column_names if name.startswith(npz.PREFIX)}
    records = encode.examples(arrays | row_numbers(rows))
    return placed(with_part(rows, records, split), records, split)
