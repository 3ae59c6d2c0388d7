"""Folds with negatives: pairs of label 0 that are drawn for the positive ones, and joined as those were."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.engine.steps import Tables
from beam_pipeline.errors import UsageError
from beam_pipeline.folds.negatives import draw_negatives
from beam_pipeline.folds.parts import Role
from beam_pipeline.transforms import schemas
from beam_pipeline.transforms.counts import FlatMapAndCount, Warnings
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.pairs.folds import ApplyDecision, DecideFolds, Decision, Folding
from beam_pipeline.transforms.pairs.join import Joining, JoinPairs, UsableItems
from beam_pipeline.transforms.read import with_origin

_DRAWN_AT_ONCE = 100_000


@dataclass(frozen=True)
class NegativeSettings:
    """Each field is named as its flag is, and is listed in the manifest."""

    negatives: int = 0

    def __post_init__(self) -> None:
        if self.negatives < 0:
            raise UsageError(f"--negatives {self.negatives} is out of range. Give 0 or more.")


class AssignFoldsWithNegatives(beam.PTransform):
    """From schemas.PAIRS to schemas.FOLDED. `items` are those that JoinPairs was given, by the same names."""

    def __init__(
        self, job: Job, folding: Folding, settings: NegativeSettings, joining: Joining, items: Mapping[str, Tables]
    ) -> None:
        super().__init__()
        self._job, self._folding, self._settings, self._joining, self._items = job, folding, settings, joining, items

    def expand(self, pairs: Tables) -> Tables:
        job, items = self._job, self._items
        pool = items.get("items_2", items.get("items")) | UsableItems(job, self._joining)
        decision = pairs | DecideFolds(job, self._folding, pool)
        drawn = decision | "Draw" >> FlatMapAndCount(_draw, self._folding, self._settings, schema=schemas.LABELS)
        joined: Any = {**items, "labels": drawn} | JoinPairs(job, self._joining)
        return (pairs | ApplyDecision(decision), joined.pairs) | beam.Flatten()


def _draw(decision: Decision, folding: Folding, settings: NegativeSettings) -> Iterator[Any]:
    if decision.error:
        return
    pairs, assignment = decision.pairs, decision.assignment
    rows, second, short = draw_negatives(pairs, assignment, folding.split, settings.negatives)
    if short:
        yield Warnings({f"{short:,} negatives were not drawn: no valid second item was left for their rows."})
    elif not len(rows):
        yield Warnings({"no negatives were drawn, since no row of --labels has a label above 0."})
    for start in range(0, len(rows), _DRAWN_AT_ONCE):
        these = np.arange(start, min(start + _DRAWN_AT_ONCE, len(rows)))
        drawn = {
            "id_1": pairs.ids.take(pairs.first[rows[these]]),
            "id_2": pairs.ids.take(second[these]),
            "label": pa.repeat(pa.scalar(0, decision.label_type), len(these)),
            "part": assignment.parts[rows[these]],
        }
        yield with_origin(pa.table(drawn), Role.DRAWN, -1 - these, these)
