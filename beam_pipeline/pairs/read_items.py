"""Items, made ready for the join: an id, and references to the item's features under the names of each side."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline import storage
from beam_pipeline.engine import page_cache
from beam_pipeline.engine.batching import BATCH, sorted_by, together, with_columns
from beam_pipeline.engine.steps import FlatMapTo, Gather, Tables
from beam_pipeline.errors import DataError
from beam_pipeline.job import schemas
from beam_pipeline.job.counts import SAMPLES, Counts, Seen, Warnings
from beam_pipeline.job.job import Input, Job
from beam_pipeline.job.ledger import REJECTED, FlatMapAndCount, Ledger
from beam_pipeline.job.rejects import BAD_ITEM, Rejections, reject
from beam_pipeline.pairs.sides import renderings, suffix_of
from beam_pipeline.reading.steps import DealSpans, Span, Surveyed, SurveyFiles
from beam_pipeline.records import contents, encode, quick_hash, references, splice, strings, tfrecord, wire
from beam_pipeline.records.strings import Array, Strings, whole
from beam_pipeline.runners import progress
from beam_pipeline.tables.items import ItemRows, ItemSpec, SurveyedItems, read_items, settle_types, survey_items
from beam_pipeline.tables.rows import rejected_rows

_SMALL_BLOCK, _BLOCK_OVERHEAD = 512 << 10, 2 << 10
_SMALLEST_MAPPED = BATCH
_TABLE_OVERHEAD = 16 << 10  # about what a table costs beyond its values, which counts where files are tiny
# The small tables that are held lie between the large blocks that come and go, and leave gaps in the heap that no later
# block fits. The gaps are given back to the system each time that so many bytes of large values are saved.
_RELEASE_EVERY = 32 << 20


@dataclass
class ItemCounts(Counts):
    """Each is by side."""

    items: Counter[int] = field(default_factory=Counter)
    features: dict[tuple[int, str], Seen] = field(default_factory=dict)
    ids: dict[int, list[bytes]] = field(default_factory=dict)
    id_names: dict[int, str] = field(default_factory=dict)
    column_types: set[tuple[str, str]] = field(default_factory=set)  # of all sides
    asked: set[str] = field(default_factory=set)  # by --item-columns, of all sides
    least_ids: dict[tuple[tuple[int, ...], str], list[bytes]] = field(default_factory=dict)  # by sides and file


@dataclass
class SourceCounts(Counts):
    """Each is by the key of a source that adds features to items: see sources.py."""

    rows: Counter[str] = field(default_factory=Counter)
    features: dict[tuple[str, str], Seen] = field(default_factory=dict)
    ids: dict[str, list[bytes]] = field(default_factory=dict)
    items: Counter[str] = field(default_factory=Counter)  # that were looked up in it,
    found: Counter[str] = field(default_factory=Counter)  # and that it has
    clashes: dict[str, str] = field(default_factory=dict)  # two files in different folders that have one id

    @classmethod
    def of(cls, key: str, features: Mapping[str, Seen], ids: Strings) -> Self:
        by_key = {(key, name): seen for name, seen in features.items()}
        return cls(Counter({key: len(ids)}), by_key, {key: ids[:SAMPLES].to_pylist()})


class ReadItems(beam.PTransform):
    """Gives schemas.ITEMS from the files of one flag, for use on each of `sides`.

    `fields` maps the names of further columns to the features whose serialized values they hold. `added` is the key
    of a source that adds features to other items; its own items then leave out the feature that is their id.
    """

    def __init__(
        self,
        job: Job,
        ledger: Ledger,
        spec: ItemSpec,
        sides: tuple[int, ...],
        fields: Mapping[str, str],
        added: str | None = None,
    ) -> None:
        super().__init__()
        self._ledger = ledger
        self._job, self._spec, self._sides, self._fields, self._added = job, spec, sides, fields, added

    def expand(self, begin: beam.pvalue.PBegin) -> Tables:
        job, spec, flags = self._job, self._spec, [self._added or self._spec.flag[2:]]
        files = begin | SurveyFiles(job, flags, lambda found, size: survey_items(found.file, spec, size))
        unlike = files | "UnlikeFiles" >> FlatMapTo(Any, _unlike)
        types = unlike | Gather() | "SettleTypes" >> FlatMapTo(Any, lambda files: [settle_types(files)])
        arguments = job, self._sides, self._fields, self._added, beam.pvalue.AsSingleton(types)
        return (
            files
            | DealSpans()
            | "Read" >> FlatMapAndCount(self._ledger, _read, *arguments, schema=schemas.ITEMS, also=[REJECTED])
        )


def _unlike(files: Surveyed) -> Iterable[SurveyedItems]:
    """Of the files whose columns have the same types, the first by path, which is the one that an error names."""
    backwards = sorted((surveyed for _, surveyed in files), key=lambda each: each.file.path, reverse=True)
    traits = ((each.types.items(), each.given, each.digits.large, each.digits.fractional) for each in backwards)
    return dict(zip((tuple(map(frozenset, each)) for each in traits), backwards, strict=True)).values()


def _read(
    spans: list[Span],
    job: Job,
    sides: tuple[int, ...],
    fields: Mapping[str, str],
    added: str | None,
    types: Mapping[str, str],
) -> Iterator[Any]:
    maker, counts = ItemMaker(job, sides, fields, added), ItemCounts(column_types=set(types.items()))
    warnings, lengths, unreported = Warnings(), Rejections(), 0
    for found, surveyed, span in spans:
        # In a TFRecord file, the span's offset keeps row ids in order without knowing how many records came before.
        base, records = 0 if surveyed.numbered else span.start, 0
        for rows in read_items(surveyed, span, types):
            if len(rows.rejected):
                yield from reject(job, found.row_ids(rows.rejected["line"].to_numpy()), rows.rejected)
            yield from maker.add(rows, found.row_ids(rows.lines + base), surveyed.id_name, found)
            records += len(rows.block)
            warnings.texts.update(rows.warnings)
            if (unreported := unreported + len(rows.block.data)) > _SMALL_BLOCK:
                progress.report("reading items", unreported, "bytes")
                unreported = 0
        if not surveyed.numbered:
            lengths.spans[found.row_ids(base)] = records
        warnings.texts.update(surveyed.warnings)
        counts.asked.update(surveyed.choice.columns or ())
    yield from maker.flush()
    progress.report("reading items", unreported, "bytes")
    yield from (counts, warnings, lengths)


class _Given(NamedTuple):
    """A block of one file."""

    rows: ItemRows
    row_ids: Array
    id_name: str
    origin: Input


class ItemMaker:
    """Turns blocks of Examples into tables of schemas.ITEMS, with their counts and rejected items."""

    def __init__(self, job: Job, sides: tuple[int, ...], fields: Mapping[str, str], added: str | None = None) -> None:
        self.job, self._sides, self._fields, self._added = job, sides, fields, added
        self._renderings = renderings(sides)
        self._held: list[pa.Table] = []
        self._small: list[_Given] = []
        self._held_bytes = self._saved_bytes = self._small_bytes = 0

    def add(self, rows: ItemRows, row_ids: Array, id_name: str, origin: Input) -> Iterator[Any]:
        """Small blocks wait for others, since a block of any size costs about as much as a thousand items do."""
        given, size = _Given(rows, row_ids, id_name, origin), len(rows.block.data)
        if size > _SMALL_BLOCK:
            yield from self._add_alone(given)
            return
        if self._small and (self._small_bytes >= BATCH or id_name != self._small[0].id_name):
            yield from self._add_small()
        self._small.append(given)
        self._small_bytes += size + _BLOCK_OVERHEAD

    def _add_small(self) -> Iterator[Any]:
        """Joins the waiting blocks. If any has a fault, each is taken alone, so that the fault is told of its file."""
        blocks, self._small, self._small_bytes = self._small, [], 0
        if len(blocks) > 1:
            try:
                entries = wire.scan(tfrecord.Block.joined([each.rows.block for each in blocks]), "")
            except DataError:
                entries = None
            if entries and len((found := entries.ids(blocks[0].id_name))[0]) == len(entries.block):
                yield from self._add_scanned(blocks, entries, *found)
                return
        for each in blocks:
            yield from self._add_alone(each)

    def _add_alone(self, given: _Given) -> Iterator[Any]:
        entries = given.rows.entries(given.origin.shown)
        usable, ids = entries.ids(given.id_name)
        if len(usable) < len(given.row_ids):
            unusable = np.setdiff1d(np.arange(len(given.row_ids)), usable)
            yield from reject(self.job, given.row_ids[unusable], _without_id(entries, given.id_name, len(unusable)))
        yield from self._add_scanned([given], entries, usable, ids)

    def _add_scanned(self, blocks: list[_Given], entries: wire.Entries, usable: Array, ids: Strings) -> Iterator[Any]:
        """`usable` are the records that have an id, among those of all the blocks."""
        if not len(usable):
            return
        row_ids, id_name = np.concatenate([each.row_ids for each in blocks]), blocks[0].id_name
        block_of = np.repeat(np.arange(len(blocks)), [len(each.row_ids) for each in blocks])
        if self._added:
            entries = _without(entries, id_name)
        features = features_seen(entries, usable, lambda record: blocks[block_of[record]].origin.shown)
        if self._added:
            yield SourceCounts.of(self._added, features, ids)
        else:
            yield self._counts(features, ids, blocks, block_of[usable])

        columns = {"row": row_ids, "content": contents.digests(entries, id_name)}
        columns |= {name: contents.feature(entries, feature) for name, feature in self._fields.items()}
        location = self._location(blocks[0].rows, entries, blocks[0].origin)
        rendered = splice.renamed(entries, [*map(suffix_of, self._renderings)], location)
        for side, (carried, left_out) in zip(self._renderings, rendered, strict=True):
            columns |= {f"entries_{side}": carried, f"references_{side}": left_out}
        table = pa.table(columns).take(usable) if len(usable) < len(row_ids) else pa.table(columns)
        yield from self.hold(with_columns(table, id=ids, key=quick_hash.of_strings(ids)))

    def add_ids(self, ids: Strings, row_ids: Array, id_name: str, origin: Input) -> Iterator[Any]:
        """Items whose only feature is their id."""
        block = tfrecord.Block.of(encode.examples({id_name: ids}))
        return self.add(ItemRows(block, row_ids, rejected_rows(), in_place=False), row_ids, id_name, origin)

    def hold(self, items: pa.Table) -> Iterator[pa.Table]:
        """Keeps finished items until there are enough for a table."""
        self._held.append(items)
        self._held_bytes += items.nbytes + _TABLE_OVERHEAD
        if self._held_bytes >= BATCH:
            yield from self._give_held()

    def flush(self) -> Iterator[Any]:
        yield from self._add_small()
        yield from self._give_held()

    def _give_held(self) -> Iterator[pa.Table]:
        if self._held:
            held, self._held, self._held_bytes = self._held, [], 0
            if self._may_save(sum(each[f"entries_{side}"].nbytes for each in held for side in self._renderings)):
                held = self._saved(held)
            yield sorted_by(together(held), "key")

    def _may_save(self, size: int) -> bool:
        """Whether so many more bytes of small values may travel by reference.

        Writers that read by offset pick them from all over their files, so only as many may as the page cache holds.
        The rest are carried through the join, where all reading is in order.
        """
        job = self.job
        return job.reads_files and (
            not job.reads_by_offset or page_cache.Room(job.work, job.shuffling.workers).take(size)
        )

    def _saved(self, tables: list[pa.Table]) -> list[pa.Table]:
        """The same items with their small values in a file too, so that only references are joined."""
        file_number, chunks, offset, found = references.new_file_number(), [], 0, []
        for table in tables:
            columns = {}
            for carried, left_out in ((f"entries_{side}", f"references_{side}") for side in self._renderings):
                values = whole(table[carried])
                columns[carried], columns[left_out] = references.moved_out(
                    values, whole(table[left_out]), file_number, offset
                )
                chunks.append(strings.flat(values)[0].data)
                offset += len(chunks[-1])
            found.append(with_columns(table, **columns))
        self.job.save_values(*chunks, file_number=file_number)
        return found

    def _location(self, rows: ItemRows, entries: wire.Entries, origin: Input) -> splice.Location | None:
        """Where the values are left that are worth a reference of their own, and so are stored once for all sides."""
        sizes, block = entries.stop - entries.start, entries.block
        medium = sizes[(sizes >= references.MEDIUM) & (sizes < references.LARGE)]
        in_place = rows.in_place and block is rows.block
        if 2 * medium.sum() > len(block.data) and self._may_save(len(block.data)):
            # Writers map such values into memory. If an input is then cut short, a signal kills the process, which
            # only a launcher with workers of its own survives to explain. Small files would make too many mappings.
            may_map = self.job.shuffling.workers > 1 and origin.file.size >= _SMALLEST_MAPPED
            least, in_place = references.MEDIUM, in_place and (may_map or not self.job.reads_by_offset)
        elif self.job.reads_files and sizes.max(initial=0) >= references.LARGE:
            least = references.LARGE
        else:
            return None
        if in_place and (storage.is_local(origin.file.path) or not self.job.reads_by_offset):
            return splice.Location(origin.number, block.offset, least)
        self._saved_bytes += len(block.data) * (least == references.LARGE)
        if self._saved_bytes >= _RELEASE_EVERY:
            self._saved_bytes = 0
            pa.default_memory_pool().release_unused()
        return splice.Location(self.job.save_values(block.data.data), 0, least)

    def _counts(self, features: Mapping[str, Seen], ids: Strings, blocks: list[_Given], block_of: Array) -> ItemCounts:
        counts, id_name = ItemCounts(), blocks[0].id_name
        if blocks[0].origin.flag in ("items", "items-2") and self.job.reads_files:
            for block, start, stop in strings.runs(block_of):
                least = counts.least_ids.setdefault((self._sides, blocks[block].origin.shown), [])
                least[:] = sorted(least + _least(ids[start:stop]))[:SAMPLES]
        for side in self._sides:
            counts.items[side], counts.ids[side], counts.id_names[side] = (
                len(ids),
                ids[:SAMPLES].to_pylist(),
                id_name,
            )
            counts.features |= {(side, name): seen for name, seen in features.items()}
        return counts


def _least(ids: Strings) -> list[bytes]:
    """Some of the ids, among which are the least."""
    return (ids.take(pc.bottom_k_unstable(ids, SAMPLES)) if len(ids) > 100 else ids).to_pylist()


def features_seen(entries: wire.Entries, records: Array, path_of: Callable[[int], str]) -> dict[str, Seen]:
    kept = np.flatnonzero(np.isin(entries.record, records, kind="table"))
    name, kind, count, size = entries.name[kept], entries.kind[kept], entries.count[kept], len(entries.names)
    kinds = np.bincount(name * 4 + kind, minlength=size * 4).reshape(size, 4)
    example = np.zeros((size, 4), np.int64)
    example[name, kind] = entries.record[kept]
    shortest, longest = np.full(size, 1 << 62), np.zeros(size, np.int64)
    np.minimum.at(shortest, name, count)
    np.maximum.at(longest, name, count)
    return {
        entries.names[code]: Seen(
            {wire.KINDS[each]: path_of(example[code, each]) for each in np.flatnonzero(kinds[code]) if each},
            int(kinds[code].sum()),
            int(shortest[code]),
            int(longest[code]),
        )
        for code in np.flatnonzero(kinds.any(axis=1)).tolist()
    }


def _without(entries: wire.Entries, name: str) -> wire.Entries:
    kept = ~entries.named(name)
    each = ("record", "name", "start", "stop", "feature", "values", "kind", "count")
    order = (np.cumsum(kept) - 1)[entries.order[kept[entries.order]]]
    return replace(entries, order=order, **{column: getattr(entries, column)[kept] for column in each})


def _without_id(entries: wire.Entries, id_name: str, count: int) -> pa.Table:
    detail = (
        f"its {id_name!r} is not one non-empty bytes or int64 value"
        if id_name in entries.names
        else f"it has no feature {id_name!r}; --id-field can name one of: {', '.join(entries.names[:12])}"
    )
    return rejected_rows([(0, BAD_ITEM, "", detail)]).take(np.zeros(count, np.int64))
