"""What the survey of any table finds, and what its reader is asked for."""

import abc
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from beam_pipeline.formats.tables.batch import Batch
from beam_pipeline.formats.tables.text import Span


@dataclass(frozen=True)
class Wanted:
    """`columns` maps the names to give to indices in the table, and `reason` is that of the rows that are rejected.

    Items have `kinds`, the types of their features. The `exact` columns hold ids. In delimited text,
    `ragged` rows need only reach the columns, and `padded` ones may end in any number of empty cells.
    """

    columns: Mapping[str, int]
    reason: str
    kinds: Mapping[str, str] | None = None
    exact: frozenset[str] = frozenset()
    ragged: bool = False
    padded: bool = False


@dataclass(frozen=True, kw_only=True)
class Table(abc.ABC):
    """Without a `header`, the names are c1, c2 and so on. `types` are those of a format that declares them."""

    spans: tuple[Span, ...]
    names: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    header: bool = True
    types: tuple[pa.DataType, ...] = ()
    decimal_commas: frozenset[int] = frozenset()

    @abc.abstractmethod
    def read(self, span: Span, wanted: Wanted) -> Iterator[Batch]: ...
