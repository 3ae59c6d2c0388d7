"""Rows, and the notes that travel beside them to the manifest."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa

from beam_pipeline.transforms.facts import Facts
from beam_pipeline.transforms.parcels import Parcel


class Rejected(NamedTuple):
    """Rows for rejected.jsonl."""

    parcel: Parcel


class Aside(NamedTuple):
    """A step's second result."""

    parcel: Parcel


class Stream(NamedTuple):
    """`rows` holds Parcels. Each of `notes` holds Facts and Rejected."""

    rows: Any
    notes: tuple[Any, ...] = ()

    def then(self, label: str, function: Callable[..., Iterable[Any]], *arguments: Any) -> "Stream":
        """Applies `function(table, *arguments)` to each table."""
        return step(self.rows, label, _on_table, function, *arguments).after(self)

    def after(self, *earlier: "Stream") -> "Stream":
        """With the notes of the streams that this one was made from."""
        notes = [*(each for stream in earlier for each in stream.notes), *self.notes]
        return Stream(self.rows, tuple(dict.fromkeys(notes)))


class Composite(beam.PTransform):
    """A PTransform between Streams. Beam would take the annotations of `expand` for element types, and warn."""

    def default_type_hints(self) -> Any:
        return beam.typehints.decorators.IOTypeHints.empty()


def _on_table(parcel: Parcel, function: Callable[..., Iterable[Any]], *arguments: Any) -> Iterable[Any]:
    return function(parcel.table(), *arguments)


class _Route(beam.DoFn):
    def __init__(self, function: Callable[..., Iterable[Any]]) -> None:
        self._function = function

    def __dir__(self) -> list[str]:
        """Beam reads the signature of every method listed here, many times for each step, to look for state."""
        return ["process"]

    def process(self, element: Any, *arguments: Any) -> Iterator[Any]:
        for result in self._function(element, *arguments):
            if isinstance(result, Facts | Rejected):
                yield beam.pvalue.TaggedOutput("notes", result)
            elif isinstance(result, Aside):
                yield beam.pvalue.TaggedOutput("aside", result.parcel)
            elif not isinstance(result, pa.Table):
                yield result
            elif len(result):
                yield Parcel(result, result.nbytes)


def fork(pcoll: Any, label: str, function: Callable[..., Iterable[Any]], *arguments: Any) -> tuple[Stream, Any]:
    """Like `step`, and also gives what the function wraps in Aside."""
    routed = beam.ParDo(_Route(function), *arguments).with_output_types(Parcel)
    found = pcoll | label >> routed.with_outputs("notes", "aside", main="rows")
    # Flink flattens only collections that have one coder.
    found.notes.element_type, found.aside.element_type = Any, Parcel
    return Stream(found.rows, (found.notes,)), found.aside


def step(pcoll: Any, label: str, function: Callable[..., Iterable[Any]], *arguments: Any) -> Stream:
    """Calls `function(element, *arguments)`. The tables and Parcels that it yields become rows, and the rest notes."""
    return fork(pcoll, label, function, *arguments)[0]


def each(pcoll: Any, label: str, function: Callable[..., Iterable[Any]], *arguments: Any, gives: Any = Any) -> Any:
    """FlatMap, with the output's type stated rather than inferred from annotations and bytecode."""
    return pcoll | label >> beam.ParDo(_Route(function), *arguments).with_output_types(gives)


def merged(label: str, *streams: Stream) -> Stream:
    return Stream([stream.rows for stream in streams] | label >> beam.Flatten()).after(*streams)


def gathered(pcoll: Any, label: str) -> Any:
    """One element: an iterable of everything. None at all if there is nothing."""
    keyed = each(pcoll, f"{label}.Key", lambda element: [(0, element)], gives=tuple[int, Any])
    return each(keyed | label >> beam.GroupByKey(), f"{label}.Values", lambda group: [group[1]])


def spread(keyed: Any, label: str) -> Any:
    """The values of (int, value) elements, dealt to all the workers."""
    return each(keyed | label >> beam.GroupByKey(), f"{label}.Values", lambda group: group[1])
