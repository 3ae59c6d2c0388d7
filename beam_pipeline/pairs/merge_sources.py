"""Items from several sources, merged by id in one grouping. Only ids and references are shuffled."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.engine.batching import BATCH, in_slices, together, with_columns
from beam_pipeline.engine.grouping import Buckets, Group, GroupTables
from beam_pipeline.engine.salting import Load, measure_load
from beam_pipeline.engine.steps import FlatMapTables, Tables, flattened
from beam_pipeline.job import schemas
from beam_pipeline.job.job import Job
from beam_pipeline.job.ledger import FlatMapAndCount, Ledger
from beam_pipeline.pairs.file_ids import ChooseNaming
from beam_pipeline.pairs.item_files import ItemsOfNames, ReadItemFiles
from beam_pipeline.pairs.lookup import MISSING, Lookup, blanked
from beam_pipeline.pairs.read_items import ReadItems, SourceCounts
from beam_pipeline.pairs.sides import renderings
from beam_pipeline.pairs.sources import ItemSources, Source, id_name
from beam_pipeline.reading.ranks import CountRanks, Ranks
from beam_pipeline.records import references, strings
from beam_pipeline.records.strings import Array, concat, whole

_SOURCE = "from_source"  # 0 for the items themselves, and then each added source's place from 1


class ReadSources(beam.PTransform):
    """ReadItems for all the sources of one set of ids. With `ranked`, `index` is each item's place in the input.

    Where files are the only source, the `labels` show how they are named.
    """

    def __init__(
        self,
        job: Job,
        ledger: Ledger,
        sources: ItemSources,
        sides: tuple[int, ...],
        fields: Mapping[str, str],
        ranked: bool = False,
        labels: Tables | None = None,
    ) -> None:
        super().__init__()
        self._ledger, self._labels = ledger, labels
        self._job, self._sources, self._sides, self._fields, self._ranked = job, sources, sides, fields, ranked

    def expand(self, begin: beam.pvalue.PBegin) -> Tables:
        job, sources = self._job, self._sources
        if sources.spec:
            items = begin | ReadItems(job, self._ledger, sources.spec, self._sides, self._fields)
            namings = self._namings(begin, items, ["id"])
        else:
            namings = self._namings(begin, self._labels, [f"id_{side}" for side in self._sides])
            items = self._items_of(namings)
        if self._ranked:
            items = items | "Rank" >> FlatMapTables(_rank, beam.pvalue.AsSingleton(items | CountRanks(), None))
        if not sources.added:
            return items
        added = [
            namings.get(each.key, begin) | f"Read{at}" >> self._read_added(each)
            for at, each in enumerate(sources.added, 1)
        ]
        marked = [each | f"Mark{at}" >> FlatMapTables(_mark, at) for at, each in enumerate([items, *added])]
        groups = marked | beam.Flatten() | GroupById(job)
        arguments = [each.key for each in sources.added], sources.duplicates, self._sides, list(self._fields)
        return groups | "Merge" >> FlatMapAndCount(self._ledger, _merge, *arguments, schema=schemas.ITEMS)

    def _namings(self, begin: beam.pvalue.PBegin, named_by: Tables | None, columns: list[str]) -> dict[str, Any]:
        """By the key of each --item-files."""
        return {
            each.key: begin | f"Naming{at}" >> ChooseNaming(self._job, self._ledger, each, named_by, columns)
            for at, each in enumerate(self._sources.added, 1)
            if not each.spec
        }

    def _items_of(self, namings: Mapping[str, Any]) -> Tables:
        arguments = id_name(self._sources.id_field), self._sides, self._fields
        items = [
            naming | f"Ids{at}" >> ItemsOfNames(self._job, self._ledger, key, *arguments)
            for at, (key, naming) in enumerate(namings.items(), 1)
        ]
        return flattened(tuple(items), "AllIds")

    def _read_added(self, source: Source) -> beam.PTransform:
        if source.spec:
            return ReadItems(self._job, self._ledger, source.spec, self._sides, self._fields, source.key)
        return ReadItemFiles(self._job, self._ledger, source.key, source.feature, self._sides, self._fields)


class GroupById(beam.PTransform):
    """From schemas.ITEMS to groups that are small enough for a Lookup."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._shuffling = job.shuffling

    def expand(self, items: Tables) -> beam.PCollection[Any]:
        return items | GroupTables(self._shuffling, _buckets, measure_load([], items, []), self._shuffling.workers)


def _rank(items: pa.Table, ranks: Ranks) -> Iterator[pa.Table]:
    yield with_columns(items, index=ranks.of(items["row"].to_numpy()))


def _mark(items: pa.Table, source: int) -> Iterator[pa.Table]:
    yield items.append_column(_SOURCE, [np.full(len(items), source, np.int32)])


def _buckets(load: Load, workers: int) -> Buckets:
    return Buckets.at_least(load.row_bytes / BATCH, workers)


def _merge(
    group: Group, keys: Sequence[str], duplicates: str | None, sides: Sequence[int], fields: Sequence[str]
) -> Iterator[pa.Table | SourceCounts]:
    """Gives one item for each id. Where a source has different rows for an id, it gives one item for each of those
    rows instead, so that the id is refused as if --items had them."""
    table, counts = together(group[1]), SourceCounts()
    own, *added = (table.filter(pc.equal(table[_SOURCE], at)).drop_columns(_SOURCE) for at in range(len(keys) + 1))
    if not len(own):
        return
    lookup = Lookup([own], duplicates)
    items, ids, disputed = lookup.items, whole(lookup.items["id"]), [_disputed(own, lookup)]
    for key, rows in zip(keys, added, strict=True):
        counts.items[key] = len(items)
        if len(rows):
            lookup = Lookup([rows], duplicates)
            places, faults = lookup.find(ids, items["key"].to_numpy())
            counts.found[key] = int((faults != MISSING).sum())
            items = _with_features(items, lookup.items.take(places), faults == MISSING, sides, fields)
            disputed.append(_disputed(rows, lookup))
    yield counts
    rivals = together(disputed)
    rivals = rivals.filter(pc.is_in(rivals["id"], ids))
    yield from in_slices(items.filter(pc.invert(pc.is_in(ids, whole(rivals["id"])))))
    yield with_columns(items.take(pc.index_in(rivals["id"], ids)), row=rivals["row"], content=rivals["content"])


def _disputed(rows: pa.Table, lookup: Lookup) -> pa.Table:
    ids = whole(lookup.items["id"]).filter(lookup.ambiguous)
    return rows.select(["id", "row", "content"]).filter(pc.is_in(rows["id"], ids))


def _with_features(
    items: pa.Table, more: pa.Table, missing: Array, sides: Sequence[int], fields: Sequence[str]
) -> pa.Table:
    def added(name: str) -> pa.Array:
        return blanked(whole(more[name]), missing)

    # A digest is a sum over the features, and a field is empty in every source but the one that has its feature.
    columns = {"content": items["content"].to_numpy() + added("content").to_numpy()}
    columns |= {name: concat(whole(items[name]), added(name)) for name in fields}
    for carried, left_out in ((f"entries_{side}", f"references_{side}") for side in renderings(sides)):
        moved = references.shifted(added(left_out), strings.sizes(whole(items[carried])))
        columns[carried] = concat(whole(items[carried]), added(carried))
        columns[left_out] = concat(whole(items[left_out]), moved)
    return with_columns(items, **columns)
