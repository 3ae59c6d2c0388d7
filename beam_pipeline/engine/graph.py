"""Looking back along a pipeline's graph while it is being built."""

from collections.abc import Iterable

import apache_beam as beam
from apache_beam.pipeline import AppliedPTransform


def _ancestors(results: Iterable[beam.PCollection]) -> list[AppliedPTransform]:
    found, waiting = {}, [each.producer for each in results]
    while waiting:
        if (step := waiting.pop()) is not None and id(step) not in found:
            found[id(step)] = step
            waiting += [each.producer for each in (*step.inputs, *(side.pvalue for side in step.side_inputs))]
    return list(found.values())


def tagged_upstream(tag: str, *results: beam.PCollection) -> list[beam.PCollection]:
    """The outputs with this tag of all the steps that the results were made from."""
    return [step.outputs[tag] for step in _ancestors(results) if tag in step.outputs]


def steps_upstream(kind: type[beam.PTransform], result: beam.PCollection) -> list[AppliedPTransform]:
    """The uses of this class of PTransform that the result was made from."""
    found = {}
    for step in _ancestors([result]):
        while step is not None and not isinstance(step.transform, kind):
            step = step.parent
        if step is not None:
            found[id(step)] = step
    return list(found.values())
