"""What moves between steps: Arrow tables, not rows. Beam costs tens of microseconds for each element and stage."""

import os
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.formats import strings
from beam_pipeline.formats.strings import BYTES, Array

BATCH = 8 << 20  # bytes of rows that a step works on at once
ELEMENT = 4 << 20  # bytes in one element of a cluster's shuffle, unless a single row has more
_INLINE = 64 << 10  # a smaller table does not get a scratch file


class Parcel:
    """A table, held as it is, as Arrow IPC bytes, or as a range of rows in a scratch file."""

    __slots__ = ("_content", "nbytes")

    def __init__(self, content: pa.Table | bytes | tuple[str, int, int], nbytes: int = 0) -> None:
        self._content, self.nbytes = content, nbytes

    @property
    def on_disk(self) -> bool:
        return isinstance(self._content, tuple)

    def table(self) -> pa.Table:
        if isinstance(self._content, bytes):
            return pa.ipc.open_stream(self._content).read_all()
        if isinstance(self._content, tuple):
            path, start, stop = self._content
            with pa.memory_map(path) as source:
                return pa.ipc.open_stream(source).read_all().slice(start, stop - start)
        return self._content

    def rows(self, start: int, stop: int, nbytes: int) -> "Parcel":
        """A range of a scratch file's rows, which costs no copy."""
        path, first, _ = self._content
        return Parcel((str(path), first + start, first + stop), nbytes)

    def __reduce__(self) -> tuple[Any, ...]:
        # As IPC, because a pickled slice of a table drags all of its parent along.
        content = self._content
        if isinstance(content, pa.Table):
            sink = pa.BufferOutputStream()
            _write(sink, content)
            content = sink.getvalue().to_pybytes()
        return Parcel, (content, self.nbytes)


class _ParcelCoder(beam.coders.PickleCoder):
    """Beam samples the sizes of the elements between fused steps, by default by serializing them."""

    def _create_impl(self) -> Any:
        pickling = super()._create_impl()
        return beam.coders.coder_impl.CallbackCoderImpl(pickling.encode, pickling.decode, lambda each: each.nbytes)

    def to_type_hint(self) -> type:
        return Parcel


beam.coders.registry.register_coder(Parcel, _ParcelCoder)


def _write(sink: Any, table: pa.Table) -> None:
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(use_threads=False)) as writer:
        writer.write_table(table)


def row_bytes(table: pa.Table) -> Array:
    sizes = np.full(len(table), 8 * table.num_columns)
    for column in table.columns:
        if column.type == BYTES:
            sizes += strings.sizes(strings.whole(column))
    return sizes


def together(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables).combine_chunks()


def batched(tables: Iterable[pa.Table], limit: int = BATCH) -> Iterator[pa.Table]:
    """Small tables put together into ones of about `limit` bytes."""
    held, size = [], 0
    for table in tables:
        if len(table):
            held.append(table)
            size += table.nbytes
        if size >= limit:
            yield together(held)
            held, size = [], 0
    if held:
        yield together(held)


@dataclass(frozen=True)
class Stash:
    """Where tables wait for the next stage.

    The local runner keeps each shuffle in memory, several times over. So on one machine, tables go to a scratch
    `folder`, in files that are immutable and unique to an attempt, and only references are shuffled. With no folder,
    the tables themselves are.
    """

    folder: str | None = None

    def put(self, table: pa.Table) -> Iterator[Parcel]:
        if not len(table):
            return
        if self.folder and table.nbytes > _INLINE:
            path = os.path.join(self.folder, uuid.uuid4().hex)
            with pa.OSFile(path, "wb") as sink:
                _write(sink, table)
            yield Parcel((path, 0, len(table)), table.nbytes)
        else:
            for start, stop in strings.slabs(row_bytes(table), ELEMENT):
                rows = table.slice(start, stop - start)
                yield Parcel(rows, rows.nbytes)

    def split(self, parcel: Parcel, table: pa.Table, groups: Array) -> Iterator[tuple[int, Parcel]]:
        """A piece for each run of rows with one group. `table` is the parcel's."""
        for group, start, stop in strings.runs(groups):
            share = parcel.nbytes * (stop - start) // len(table)
            yield group, parcel.rows(start, stop, share) if parcel.on_disk else Parcel(table[start:stop], share)

    def keep(self, data: Array) -> int:
        """Saves payloads that cannot be read by offset where they came from, and gives their number for holes."""
        source, path = self._new_source()
        with open(path, "wb") as sink:
            sink.write(data.data)
        return source

    def refer_to(self, path: str) -> int:
        """The number by which holes name an input file."""
        source, link = self._new_source()
        os.symlink(os.path.abspath(path), link)
        return source

    def _new_source(self) -> tuple[int, str]:
        source = int.from_bytes(os.urandom(8)) >> 1
        return source, os.path.join(self.folder or "", str(source))
