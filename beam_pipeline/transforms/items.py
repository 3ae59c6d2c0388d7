"""Items, made ready for the join: an id, and the item's features already renamed for one side of a pair."""

from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.folds import hashing
from beam_pipeline.formats import splice, wire
from beam_pipeline.formats.items import ItemRows, ItemSource, ItemSpec, read_items, settle_types, survey_items
from beam_pipeline.formats.rows import rejected_rows
from beam_pipeline.formats.strings import Array
from beam_pipeline.runners import progress
from beam_pipeline.transforms import read
from beam_pipeline.transforms.facts import SAMPLES, Facts, Seen
from beam_pipeline.transforms.job import Input, Job
from beam_pipeline.transforms.parcels import BATCH, together
from beam_pipeline.transforms.rejects import BAD_ITEM, reject
from beam_pipeline.transforms.shuffle import by_key
from beam_pipeline.transforms.streams import Aside, Composite, Stream, each, fork, gathered


class ReadItems(Composite):
    """A Stream of items for each of `sides`: (1, 2) where one table serves both, else (1,) or (2,)."""

    def __init__(self, job: Job, spec: ItemSpec, sides: tuple[int, ...]) -> None:
        super().__init__()
        self._job, self._spec, self._sides = job, spec, sides

    def expand(self, pipeline: Any) -> tuple[Stream, ...]:
        spec = self._spec
        sources = read.surveyed(
            pipeline, "Items", self._job, [spec.flag[2:]], lambda found, size: survey_items(found.file, spec, size)
        )
        types = each(gathered(sources, "AllFiles"), "Types", lambda found: [settle_types(each[1] for each in found)])
        pieces = read.pieces(sources, "Items")
        items, second = fork(pieces, "Read", _read, self._job, self._sides, beam.pvalue.AsSingleton(types))
        return (items, Stream(second))[: len(self._sides)]


def _read(piece: read.Piece, job: Job, sides: tuple[int, ...], types: Mapping[str, str]) -> Iterator[Any]:
    source: ItemSource = piece.source
    # Within a TFRecord file, the span's offset keeps row ids in order without knowing how many records came before.
    base = 0 if source.numbered else piece.span.start
    maker, records = ItemMaker(job, sides, source.id_name, piece.input), 0
    for rows in read_items(source, piece.span, types):
        yield from reject(job, piece.input.row_ids(rows.rejected["line"].to_numpy()), rows.rejected)
        yield from maker.add(rows, piece.input.row_ids(rows.lines + base))
        records += len(rows.block)
        progress.report("reading items", len(rows.block.data), "bytes")
    yield from maker.flush()
    yield Facts(
        spans={} if source.numbered else {piece.input.row_ids(base): records},
        samples={f"id name {side}": [source.id_name] for side in sides if records},
        warnings=set(source.warnings),
        values={f"types {side}": dict(types) for side in sides},
    )


class ItemMaker:
    """Turns blocks of Examples into sorted tables of key, id, row, body and holes."""

    def __init__(self, job: Job, sides: tuple[int, ...], id_name: str, origin: Input) -> None:
        self._job, self._sides, self._id_name, self._origin = job, sides, id_name, origin
        self._held: list[list[pa.Table]] = []
        self._reference: int | None = None

    def add(self, rows: ItemRows, row_ids: Array) -> Iterator[Any]:
        entries = wire.scan(rows.block, self._origin.shown)
        usable, ids = entries.ids(self._id_name)
        if len(usable) < len(row_ids):
            unusable = np.setdiff1d(np.arange(len(row_ids)), usable)
            yield from reject(self._job, row_ids[unusable], self._without_id(entries, len(unusable)))
        yield self._facts(entries, usable, ids)

        source, tables = self._source(rows, entries), []
        shared = {"key": hashing.hash64(ids, 0), "id": ids, "row": row_ids[usable]}
        for side in self._sides:
            body, holes = splice.renamed(entries, f"_{side}", source)
            if len(usable) < len(row_ids):
                body, holes = body.take(usable), holes.take(usable)
            tables.append(pa.table({**shared, "body": body, "holes": holes}))
        self._held.append(tables)
        if sum(tables[0].nbytes for tables in self._held) >= BATCH:
            yield from self.flush()

    def flush(self) -> Iterator[Any]:
        for index, tables in enumerate(zip(*self._held, strict=True)):
            parcels = self._job.stash.put(by_key(together(tables)))
            yield from map(Aside, parcels) if index else parcels
        self._held = []

    def _source(self, rows: ItemRows, entries: wire.Entries) -> tuple[int, int] | None:
        """Where the writer will find large values, on a machine that it shares with this worker."""
        stash, path = self._job.stash, self._origin.file.path
        if not stash.folder or not splice.large(entries).any():
            return None
        if not (rows.in_place and entries.block is rows.block and storage.is_local(path)):
            return stash.keep(entries.block.data), 0
        self._reference = self._reference or stash.refer_to(path)
        return self._reference, rows.block.offset

    def _without_id(self, entries: wire.Entries, count: int) -> pa.Table:
        detail = (
            f"its {self._id_name!r} is not one non-empty bytes or int64 value"
            if self._id_name in entries.names
            else f"it has no feature {self._id_name!r}; --id-field can name one of: {', '.join(entries.names[:12])}"
        )
        return rejected_rows([(0, BAD_ITEM, "", detail)]).take(np.zeros(count, np.int64))

    def _facts(self, entries: wire.Entries, usable: Array, ids: pa.Array) -> Facts:
        kept = np.flatnonzero(np.isin(entries.record, usable, kind="table"))
        name, kind, count = entries.name[kept], entries.kind[kept], entries.count[kept]
        size, facts = len(entries.names), Facts()
        kinds = np.bincount(name * 4 + kind, minlength=size * 4).reshape(size, 4)
        shortest, longest = np.full(size, 1 << 62), np.zeros(size, np.int64)
        np.minimum.at(shortest, name, count)
        np.maximum.at(longest, name, count)
        for side in self._sides:
            facts.counts[f"items {side}"] = len(usable)
            facts.samples[f"item ids {side}"] = ids[:SAMPLES].to_pylist()
            for code in np.flatnonzero(kinds.any(axis=1)).tolist():
                found = {wire.KINDS[each]: self._origin.shown for each in np.flatnonzero(kinds[code]) if each}
                seen = Seen(found, int(kinds[code].sum()), int(shortest[code]), int(longest[code]))
                facts.features[f"{entries.names[code]}_{side}"] = seen
        return facts
