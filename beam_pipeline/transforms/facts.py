"""Everything that reaches the manifest is data in the pipeline: a retried bundle can count twice in Beam's metrics."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import apache_beam as beam

from beam_pipeline.folds.leakage import Tally

SAMPLES = 5


class Seen(NamedTuple):
    """One feature over some records. `kinds` maps each type to a file that has it."""

    kinds: dict[str, str]
    records: int
    shortest: int
    longest: int

    def merge(self, other: "Seen") -> "Seen":
        lengths = min(self.shortest, other.shortest), max(self.longest, other.longest)
        return Seen(self.kinds | other.kinds, self.records + other.records, *lengths)


class Extent(NamedTuple):
    """The records of one part: their exact size when framed, and the range of their sort keys."""

    bytes: int
    lowest: int
    highest: int

    def merge(self, other: "Extent") -> "Extent":
        return Extent(self.bytes + other.bytes, min(self.lowest, other.lowest), max(self.highest, other.highest))


@dataclass
class Facts:
    """Merged by sum, union or smallest, so the order of merging does not matter."""

    counts: Counter[str] = field(default_factory=Counter)  # read, filtered, generated, and a recipe's own
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    samples: dict[str, list[Any]] = field(default_factory=dict)  # the smallest few of anything, by topic
    spans: dict[int, int] = field(default_factory=dict)  # records in each span of a TFRecord file, by its first row id
    features: dict[str, Seen] = field(default_factory=dict)
    rows: Counter[int] = field(default_factory=Counter)  # by part
    labels: dict[int, float] = field(default_factory=dict)  # sums, by part
    extents: dict[int, Extent] = field(default_factory=dict)  # by part as stored
    leakage: Tally = field(default_factory=Counter)
    warnings: set[str] = field(default_factory=set)
    values: dict[str, Any] = field(default_factory=dict)  # each is set once, by one step

    def add(self, other: "Facts") -> "Facts":
        for name in ("counts", "rejected", "spans", "rows", "leakage", "warnings", "values"):
            getattr(self, name).update(getattr(other, name))
        for topic, found in other.samples.items():
            self.samples[topic] = sorted({*self.samples.get(topic, ()), *found})[:SAMPLES]
        for part, total in other.labels.items():
            self.labels[part] = self.labels.get(part, 0.0) + total
        _merge(self.features, other.features)
        _merge(self.extents, other.extents)
        return self


def _merge(ours: dict[Any, Any], theirs: dict[Any, Any]) -> None:
    for key, value in theirs.items():
        ours[key] = ours[key].merge(value) if key in ours else value


class Sum(beam.CombineFn):
    """Adds up values of a class that starts empty and has `add`."""

    def __init__(self, kind: Callable[[], Any]) -> None:
        self._kind = kind

    def create_accumulator(self) -> Any:
        return self._kind()

    def add_input(self, total: Any, element: Any) -> Any:
        return total.add(element)

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        merged = self._kind()
        for total in totals:
            merged.add(total)
        return merged

    def extract_output(self, total: Any) -> Any:
        return total


def summed(pcoll: beam.PCollection, label: str, kind: Callable[[], Any]) -> Any:
    """The sum as a side input. Its default is given here, because CombineGlobally spends two stages on one."""
    return beam.pvalue.AsSingleton(pcoll | label >> beam.CombineGlobally(Sum(kind)).without_defaults(), kind())
