"""Reading files in two steps: one worker surveys each file, and then many read its spans."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam

from beam_pipeline.runners import progress
from beam_pipeline.transforms.job import Input, Job
from beam_pipeline.transforms.streams import each, spread

Survey = Callable[[Input, int], Any]  # from a file and a span's size to a source: a dataclass with `spans`
_SMALLEST_SPAN, _LARGEST_SPAN = 1 << 20, 1 << 27


class Piece(NamedTuple):
    """One worker's share of a file."""

    input: Input
    source: Any
    span: Any


def span_bytes(job: Job, inputs: Sequence[Input]) -> int:
    share = sum(each.file.size for each in inputs) // job.workers + 1
    return max(-(-share // -(-share // _LARGEST_SPAN)), _SMALLEST_SPAN)


def surveyed(pipeline: Any, label: str, job: Job, roles: Sequence[str], survey: Survey) -> Any:
    """(Input, source) for each file of these roles."""
    listed = each(
        pipeline | f"{label}.Start" >> beam.Impulse(), f"{label}.List", _list, job, roles, gives=tuple[int, Any]
    )
    return each(spread(listed, f"{label}.ByFile"), f"{label}.Survey", _survey, survey)


def pieces(sources: Any, label: str) -> Any:
    """The Pieces of surveyed files, dealt to all the workers."""
    return spread(each(sources, f"{label}.Spans", _pieces, gives=tuple[int, Any]), f"{label}.BySpan")


def _list(_: bytes, job: Job, roles: Sequence[str]) -> Iterator[tuple[int, tuple[Input, int]]]:
    inputs = job.inputs(*roles)
    size = span_bytes(job, inputs)
    return ((found.number, (found, size)) for found in inputs)


def _survey(listed: tuple[Input, int], survey: Survey) -> Iterator[tuple[Input, Any]]:
    progress.report("looking at the files")
    yield listed[0], survey(*listed)


def _pieces(found: tuple[Input, Any]) -> Iterator[tuple[int, Piece]]:
    file, source = found
    bare = dataclasses.replace(source, spans=())
    return ((file.number + (index << 24), Piece(file, bare, span)) for index, span in enumerate(source.spans))
