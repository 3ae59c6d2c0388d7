"""A profile in TensorFlow Metadata's format, as TensorFlow Data Validation reads it."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import statistics_pb2

from beam_pipeline.dataset.manifest import Feature, Manifest
from beam_pipeline.dataset.schema import SEQUENCE
from beam_pipeline.report.sketch import Numbers, Profile, Sketch, quantiles_of

_Types = statistics_pb2.FeatureNameStatistics
_BUCKETS = 10
_TOP = 20


def as_text(manifest: Manifest, profile: Profile) -> bytes:
    found = statistics_pb2.DatasetFeatureStatisticsList()
    for scope, records in sorted(profile.records.items()):
        dataset = found.datasets.add(name=scope, num_examples=records)
        if any(feature.sequence for feature in manifest.features.values()):
            parent = dataset.features.add(path={"step": [SEQUENCE]}, type=_Types.STRUCT)
            _common(parent.struct_stats.common_stats, Sketch(Counter({1: records})), records)
        for name, feature in manifest.features.items():
            entry = dataset.features.add(path={"step": [SEQUENCE, name] if feature.sequence else [name]})
            sketch = profile.sketch(scope, name)
            fill = _numeric if feature.type != "bytes" else _binary if sketch.binary else _text
            _common(fill(entry, feature, sketch).common_stats, sketch, records)
    return text_format.MessageToString(found, as_utf8=True).encode()


def _common(stats: Any, sketch: Sketch, records: int) -> None:
    stats.num_non_missing = present = sketch.lengths.total()
    stats.num_missing = records - present
    if present:
        stats.min_num_values, stats.max_num_values = min(sketch.lengths), max(sketch.lengths)
        stats.tot_num_values, stats.avg_num_values = sketch.values, sketch.values / present
        _quantiles(stats.num_values_histogram, quantiles_of(sketch.lengths, _BUCKETS), present)


def _numeric(entry: Any, feature: Feature, sketch: Sketch) -> Any:
    entry.type = _Types.INT if feature.type == "int64" else _Types.FLOAT
    stats, numbers = entry.num_stats, sketch.numbers
    standard = stats.histograms.add(num_nan=numbers.nans)
    if numbers.count:
        edges = numbers.quantiles(_BUCKETS)
        stats.mean, stats.std_dev, stats.num_zeros = numbers.mean, numbers.deviation, numbers.zeros
        stats.min, stats.median, stats.max = numbers.low, edges[_BUCKETS // 2], numbers.high
        _fill(standard, *numbers.histogram(_BUCKETS))
        _quantiles(stats.histograms.add(num_nan=numbers.nans), edges, numbers.count)
    entry.custom_stats.add(name="unique", num=sketch.distinct.Estimate())
    if numbers.infinities:
        entry.custom_stats.add(name="num_infinite", num=numbers.infinities)
    if top := sketch.top(feature, _TOP):
        _ranks(entry.custom_stats.add(name="top_values").rank_histogram, [(str(value), n) for value, n in top])
    return stats


def _text(entry: Any, feature: Feature, sketch: Sketch) -> Any:
    entry.type = _Types.STRING
    stats = entry.string_stats
    stats.unique, stats.avg_length = sketch.distinct.Estimate(), _mean(sketch.sizes)
    top = [(value.decode(errors="backslashreplace"), count) for value, count in sketch.top(feature, _TOP)]
    for value, count in top:
        stats.top_values.add(value=value, frequency=count)
    _ranks(stats.rank_histogram, top)
    return stats


def _binary(entry: Any, _: Feature, sketch: Sketch) -> Any:
    entry.type = _Types.BYTES
    stats = entry.bytes_stats
    stats.unique, stats.avg_num_bytes = sketch.distinct.Estimate(), _mean(sketch.sizes)
    stats.min_num_bytes, stats.max_num_bytes = min(sketch.sizes), max(sketch.sizes)
    stats.max_num_bytes_int = max(sketch.sizes)
    for name, value in _elements(sketch.numbers).items():
        entry.custom_stats.add(name=f"element_{name}", num=value)
    return stats


def _elements(numbers: Numbers) -> dict[str, float]:
    found: dict[str, float] = {"num_nan": numbers.nans} if numbers.nans else {}
    if numbers.count:
        found |= {"min": numbers.low, "max": numbers.high, "mean": numbers.mean, "std_dev": numbers.deviation}
    return found


def _mean(counts: Counter[int]) -> float:
    return sum(value * count for value, count in counts.items()) / max(counts.total(), 1)


def _quantiles(histogram: Any, edges: Sequence[float], count: int) -> None:
    histogram.type = statistics_pb2.Histogram.QUANTILES
    _fill(histogram, [count / _BUCKETS] * _BUCKETS, edges)


def _fill(histogram: Any, counts: Any, edges: Any) -> None:
    for count, (low, high) in zip(counts, itertools.pairwise(edges), strict=True):
        histogram.buckets.add(low_value=low, high_value=high, sample_count=count)


def _ranks(histogram: Any, top: list[tuple[str, int]]) -> None:
    for rank, (label, count) in enumerate(top):
        histogram.buckets.add(low_rank=rank, high_rank=rank, label=label, sample_count=count)
