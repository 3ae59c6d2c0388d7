"""Tables in files, and the coder that sends a file's name through a shuffle in place of its table.

Beam's local runner holds everything between two stages in memory, several times over. So on one machine, a table that
leaves a stage is saved to a scratch file. Flink and Spark hold all of a bundle's output in memory, and hang once it is
100 messages, or about 1 GB. So there, a bundle sends its first tables through the runner, and saves the others.

`spill_tables` turns this on for one pipeline. In any other, the coder writes no files. Files are never changed, and
each attempt at a bundle has its own.
"""

import functools
import os
import pickle
import threading
import weakref
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, Self

import apache_beam as beam
import pyarrow as pa
from apache_beam.typehints import typehints

from beam_pipeline import storage
from beam_pipeline.engine.batching import together
from beam_pipeline.records import strings
from beam_pipeline.runners import spent_files

_SMALLEST_FILE = 64 << 10  # a smaller table travels as it is
_SMALLEST_OVERFLOW = 2 << 10  # the same, in a bundle that has used up its allowance
_MOST_MAPPED = 16_384  # files. Linux lets a process have 65,530 mappings
_EVEN = {b"pairfold": b"strings of one width"}


class Rows(NamedTuple):
    """A range of the rows of a scratch file."""

    path: str
    start: int
    stop: int


# Where each live table that was saved or decoded is in a file, by the table's id, since a pa.Table takes no attributes.
# A step often passes on or cuts the very table that it was given, which then need not be saved again.
_saved: dict[int, Rows] = {}


class _Bundle(threading.local):
    """The bundle that this thread works on. Beam tells a coder nothing about bundles, so `Call` reports each start."""

    sent = 0  # bytes of tables that it has encoded


_bundle = _Bundle()


def start_bundle() -> None:
    """Renews this thread's allowance, and lets go of the files that earlier bundles mapped into memory."""
    _bundle.sent = 0
    _mapped.cache_clear()


def _remember(table: pa.Table, rows: Rows) -> pa.Table:
    _saved[id(table)] = rows
    weakref.finalize(table, _saved.pop, id(table), None)
    return table


def _write(sink: pa.NativeFile | IO[bytes], table: pa.Table) -> None:
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(use_threads=False)) as writer:
        writer.write_table(table)


def save(table: pa.Table, folder: str) -> str:
    """Writes the table to a new file in a folder on a disk or in a store, and gives its path.

    A local run removes the file once the last element that holds this path has been read.
    """
    path = storage.join(folder, spent_files.new_name())
    with storage.create(path) as sink:
        _write(sink, _without_bounds(table))
    return path


def load(path: str) -> pa.Table:
    with pa.memory_map(path) if storage.is_local(path) else pa.BufferReader(storage.read_bytes(path)) as stream:
        return _with_bounds(pa.ipc.open_stream(stream).read_all())


def _without_bounds(table: pa.Table) -> pa.Table:
    """Strings of one width need no bounds in a file. Those of ids and references are much of a table's bytes.

    A very long table keeps them, since each worker that maps it would have to make its own.
    """
    for at, column in enumerate(table.columns if len(table) <= strings.MOST_SHARING else ()):
        if column.num_chunks == 1 and (cells := strings.cells(column.chunk(0))) is not None:
            even = pa.Array.from_buffers(pa.binary(cells.itemsize), len(cells), [None, pa.py_buffer(cells)])
            table = table.set_column(at, table.field(at).with_type(even.type).with_metadata(_EVEN), even)
    return table


def _with_bounds(table: pa.Table) -> pa.Table:
    for at, field in enumerate(table.schema):
        if field.metadata == _EVEN:
            width, chunks = field.type.byte_width, table.column(at).chunks
            found = [strings.of_width(chunk.buffers()[1] or b"", width, len(chunk)) for chunk in chunks]
            table = table.set_column(at, field.name, pa.chunked_array(found, strings.BYTES))
    return table


_mapped = functools.lru_cache(maxsize=_MOST_MAPPED)(load)  # a bundle takes a slice of each file for each group


def spill(table: pa.Table, folder: str | None) -> Rows | None:
    """Where the table is in the scratch folder, once saved there; None if there is no folder or the table is small."""
    if folder and id(table) not in _saved and table.nbytes > _SMALLEST_FILE:
        _remember(table, Rows(save(table, folder), 0, len(table)))
    return _saved.get(id(table)) if folder else None


def in_files(tables: list[pa.Table], folder: str) -> list[Rows]:
    """Where the rows of these tables are, in no order. Those that are in no file yet are saved in one."""
    found = [_saved[id(each)] for each in tables if id(each) in _saved]
    if others := [each for each in tables if id(each) not in _saved]:
        found.append(Rows(save(table := together(others), folder), 0, len(table)))
    return found


def load_rows(rows: Rows) -> pa.Table:
    return (_mapped if storage.is_local(rows.path) else load)(rows.path)[rows.start : rows.stop]


def slice_of(table: pa.Table, start: int, stop: int) -> pa.Table:
    """Some rows of a table. If the table is in a scratch file, they are sent on without being saved again."""
    rows, part = _saved.get(id(table)), table.slice(start, stop - start)
    return _remember(part, Rows(rows.path, rows.start + start, rows.start + stop)) if rows else part


@dataclass(frozen=True)
class _SpilledTable(typehints.TypeConstraint):
    """The element type of tables that may travel as files. Beam makes a coder from nothing but the element type."""

    folder: str
    allowance: int

    def type_check(self, instance: object) -> None:
        typehints.check_constraint(pa.Table, instance)

    def in_place_of_tables(self, hint: Any) -> Any:
        """The type hint, with this type wherever it has pa.Table."""
        replaced = self.in_place_of_tables
        match hint:
            case typehints.TupleConstraint():
                return typehints.Tuple[tuple(map(replaced, hint.tuple_types))]
            case typehints.UnionConstraint():
                return typehints.Union[tuple(map(replaced, hint.union_types))]
            case typehints.DictConstraint():
                return typehints.Dict[hint.key_type, replaced(hint.value_type)]
            case typehints.SequenceTypeConstraint():
                return type(hint)(replaced(hint.inner_type))
        return self if hint is pa.Table else hint


def spill_tables(pipeline: beam.Pipeline, folder: str, allowance: int = 0) -> None:
    """Makes a pipeline send its tables as files in `folder`: see TableCoder. Call it after the last step is added."""
    spilled = _SpilledTable(os.path.abspath(folder) if storage.is_local(folder) else folder, allowance)

    class Retype(beam.pipeline.PipelineVisitor):
        def visit_value(self, value: beam.pvalue.PValue, producer_node: object) -> None:
            value.element_type = spilled.in_place_of_tables(value.element_type)

    pipeline.visit(Retype())


class TableCoder(beam.coders.Coder):
    """Codes a table as Arrow IPC, since pickling a slice would copy the whole table that it was cut from.

    With a `folder`, it saves all but small tables there, and codes only the file's name and a range of rows. With an
    `allowance` too, it does so only once a bundle has sent that many bytes.
    """

    def __init__(self, folder: str | None = None, allowance: int = 0) -> None:
        self.folder, self.allowance = folder, allowance

    @classmethod
    def from_type_hint(cls, hint: object, registry: object) -> Self:
        return cls(hint.folder, hint.allowance) if isinstance(hint, _SpilledTable) else cls()

    def to_type_hint(self) -> type:
        return pa.Table

    def encode(self, table: pa.Table) -> bytes:
        if rows := self._overflow(table) if self.allowance else spill(table, self.folder):
            return pickle.dumps(tuple(rows))
        sink = pa.BufferOutputStream()
        _write(sink, table)
        return sink.getvalue().to_pybytes()

    def _overflow(self, table: pa.Table) -> Rows | None:
        _bundle.sent += (size := table.nbytes)
        if self.folder and _bundle.sent > self.allowance and size > _SMALLEST_OVERFLOW:
            return Rows(save(table, self.folder), 0, len(table))
        return None

    def decode(self, encoded: bytes) -> pa.Table:
        if not encoded.startswith(pickle.PROTO):  # an IPC stream starts with 0xFF
            return pa.ipc.open_stream(encoded).read_all()
        rows = Rows(*pickle.loads(encoded))
        table = load(rows.path) if self.allowance else _mapped(rows.path)
        return _remember(table[rows.start : rows.stop], rows)

    def estimate_size(self, table: pa.Table) -> int:
        """Beam samples the sizes of elements even between fused steps, by default by encoding them."""
        return table.nbytes if self.allowance or not self.folder else 1  # a local run reports no sizes


beam.coders.registry.register_coder(pa.Table, TableCoder)
beam.coders.registry.register_coder(_SpilledTable, TableCoder)
