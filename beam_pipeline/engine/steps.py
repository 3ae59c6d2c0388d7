"""Beam's basic steps, with their output types stated: Beam would infer them from bytecode, which is slow."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, Self, TypeAlias

import apache_beam as beam
import pyarrow as pa
from apache_beam.transforms.userstate import BagStateSpec
from apache_beam.typehints.decorators import IOTypeHints

from beam_pipeline.engine import scratch

Tables: TypeAlias = beam.PCollection[pa.Table]
# Tables from several steps. A Flatten would make a runner store them whole, so it waits until they are narrower.
Branches: TypeAlias = Tables | tuple[Tables, ...]
Function: TypeAlias = Callable[..., Iterable[Any]]


class Call(beam.DoFn):
    """Calls a function. Drops the empty tables that it yields, and checks the others against `schema`."""

    def __init__(self, function: Function, schema: pa.Schema | None = None) -> None:
        self._function, self._schema = function, schema

    def __dir__(self) -> list[str]:
        """Beam reads the signature of every method listed here, many times for each step, to look for state."""
        return ["process"]

    def default_type_hints(self) -> IOTypeHints:
        """None, since each step states its own. Beam would read those of `process` several times for each."""
        return IOTypeHints.empty()

    def start_bundle(self) -> None:
        scratch.start_bundle()

    def process(self, element: Any, *arguments: Any) -> Iterator[Any]:
        for result in self._function(element, *arguments):
            if not isinstance(result, pa.Table):
                yield result
            elif len(result):
                yield checked(result, self._schema) if self._schema else result


def checked(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table, which must have the schema's columns and may have more. The type null stands for any type."""
    found = dict(zip(table.column_names, table.schema.types, strict=True))
    for field in schema:
        if field.name not in found or field.type not in (found[field.name], pa.null()):
            raise TypeError(f"a step must give the column {field.name} of {field.type}, and gave {found}")
    return table


def FlatMapTo(kind: Any, function: Function, *arguments: Any) -> beam.ParDo:
    """`beam.FlatMap` for a function that yields elements of the type `kind`."""
    return beam.ParDo(Call(function), *arguments).with_output_types(kind)


def FlatMapTables(function: Function, *arguments: Any, schema: pa.Schema | None = None) -> beam.ParDo:
    """`beam.FlatMap` for a function that yields tables."""
    return beam.ParDo(Call(function, schema), *arguments).with_output_types(pa.Table)


class _CallAlone(beam.DoFn):
    _UNUSED = beam.DoFn.StateParam(BagStateSpec("unused", beam.coders.BytesCoder()))

    def __init__(self, function: Function, arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments

    def process(self, keyed: Any, unused: Any = _UNUSED) -> Iterator[Any]:
        yield from self._function(keyed[1], *self._arguments)


def FlatMapEachAlone(kind: Any, function: Function, *arguments: Any) -> beam.ParDo:
    """`FlatMapTo` with a bundle for each element, for a step whose whole output would not fit in a worker's memory.

    It takes (key, value) elements with distinct int keys, and calls the function on the values. Flink and Spark hold
    all of a bundle's output in memory, and a bundle is normally a worker's whole share of the step. They make one
    bundle for each key only if the step declares state, so this step declares some that it never uses.
    """
    return beam.ParDo(_CallAlone(function, arguments)).with_output_types(kind)


class FlattenTables(beam.PTransform):
    """`beam.Flatten` for a tuple of PCollections of tables that other steps may read too.

    Beam's Java runners refuse a Flatten if another step reads some of its inputs but not all. So each input first
    passes through a step of its own, which only the Flatten reads.
    """

    @beam.typehints.no_annotations
    def expand(self, inputs: tuple[Tables, ...]) -> Tables:
        own = [each | f"Pass{at}" >> FlatMapTables(lambda table: [table]) for at, each in enumerate(inputs)]
        return own | beam.Flatten()


def branches(given: Branches) -> tuple[Tables, ...]:
    return given if isinstance(given, tuple) else (given,)


def on_each(given: Branches, label: str, step: Callable[[], beam.PTransform]) -> tuple[Tables, ...]:
    """Gives each branch a step of its own."""
    return tuple(each | f"{label}{at or ''}" >> step() for at, each in enumerate(branches(given)))


def flattened(given: tuple[Tables, ...], label: str) -> Tables:
    """For branches that no other step reads."""
    return given | label >> beam.Flatten() if len(given) > 1 else given[0]


class Gather(beam.PTransform):
    """Collects the whole PCollection into one element, an iterable. An empty PCollection gives no element."""

    def expand(self, elements: beam.PCollection[Any]) -> beam.PCollection[Any]:
        kind = elements.element_type or Any
        keyed = elements | "Key" >> FlatMapTo(beam.typehints.KV[int, kind], lambda each: [(0, each)])
        values = FlatMapTo(beam.typehints.Iterable[kind], lambda group: [group[1]])
        return keyed | beam.GroupByKey() | "Values" >> values


class Spread(beam.PTransform):
    """Deals the values of (int, value) elements to all the workers.

    Each value is pickled whole. Beam would pickle the members of a list one by one, which is many times slower.
    """

    def expand(self, keyed: beam.PCollection[Any]) -> beam.PCollection[Any]:
        packed = keyed | "Pack" >> FlatMapTo(tuple[int, bytes], lambda each: [(each[0], pickle.dumps(each[1]))])
        return packed | beam.GroupByKey() | "Values" >> FlatMapTo(Any, lambda group: map(pickle.loads, group[1]))


class Addable(Protocol):
    def add(self, other: Any) -> Self: ...


class Sum(beam.CombineFn):
    """Adds up values of a class that starts empty and has `add`."""

    def __init__(self, kind: Callable[[], Addable]) -> None:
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


def summed(elements: beam.PCollection, label: str, kind: Callable[[], Addable]) -> beam.pvalue.AsSingleton:
    """The sum as a side input. Its default is given here, because CombineGlobally spends two stages on one."""
    return beam.pvalue.AsSingleton(elements | label >> beam.CombineGlobally(Sum(kind)).without_defaults(), kind())


class Large:
    """A base class for large elements. Beam would pickle one just to report its size, which their coder prevents."""


class _UnmeasuredCoder(beam.coders.Coder):
    def encode(self, value: Large) -> bytes:
        return beam.coders.PickleCoder().encode(value)

    def decode(self, encoded: bytes) -> Large:
        return beam.coders.PickleCoder().decode(encoded)

    def estimate_size(self, value: Large) -> int:
        return 1

    def to_type_hint(self) -> type:
        return Large


beam.coders.registry.register_coder(Large, _UnmeasuredCoder)
