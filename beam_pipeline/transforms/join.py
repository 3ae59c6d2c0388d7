"""The join: CoGroupByKey on a bucket of the first id, then on a bucket of the second."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.folds import hashing
from beam_pipeline.folds.assign import check_limit
from beam_pipeline.formats import encode, splice, strings
from beam_pipeline.formats.rows import MAX_SHOWN
from beam_pipeline.formats.strings import Array, Strings, whole
from beam_pipeline.runners import progress
from beam_pipeline.transforms import balance
from beam_pipeline.transforms.facts import Facts, summed
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.lookup import FOUND, MISSING, Lookup
from beam_pipeline.transforms.parcels import BATCH, Parcel, batched
from beam_pipeline.transforms.rejects import reject
from beam_pipeline.transforms.shuffle import Keyed, by_key, keyed_by_group
from beam_pipeline.transforms.streams import Aside, Composite, Stream, each, fork, step

ROW = "row"  # the feature that numbers the records of `test`
_Group = tuple[int, dict[str, Iterable[Parcel]]]


@dataclass(frozen=True)
class Joining:
    label_name: str = "sim"
    duplicates: str | None = None
    bare_id: str | None = None  # where the first side has no items: the name of its id's feature
    gathers: bool = False  # the pairs will go to one worker, so refuse too many now
    lists_items: bool = False  # give the second side's ids too, to draw negatives from


class Joined(NamedTuple):
    """`pairs` has the probes' columns, the ids' hashes `key_1` and `key`, and `record` and `holes`."""

    pairs: Stream
    second_ids: Any


class Join(Composite):
    """From {"first": items, "second": items, "probes": probes}; with no "first" where that side is just its id."""

    def __init__(self, job: Job, joining: Joining) -> None:
        super().__init__()
        self._job, self._joining = job, joining

    def expand(self, streams: dict[str, Stream]) -> Joined:
        job, joining, probes = self._job, self._joining, streams["probes"]
        if "first" in streams:
            groups, load = _cogroup("First", job, streams["first"], probes)
            halves = step(groups, "JoinFirst", _join_first, job, joining, load)
        else:
            halves = probes.then("BareFirst", _bare_first, job, joining)
        groups, _ = _cogroup("Second", job, streams["second"], halves)
        pairs, ids = fork(groups, "JoinSecond", _join_second, job, joining)
        return Joined(pairs.after(halves, *streams.values()), ids)


def _cogroup(label: str, job: Job, items: Stream, probes: Stream) -> tuple[Any, Any]:
    loads = (
        each(items.rows, f"{label}.WeighItems", balance.weigh_items),
        each(probes.rows, f"{label}.WeighPairs", balance.weigh_probes),
    ) | f"{label}.Loads" >> beam.Flatten()
    load = summed(loads, f"{label}.Load", functools.partial(balance.Load, job.workers))
    sides = {}
    for name, stream, salt in (("items", items, balance.to_every_salt), ("probes", probes, balance.to_one_salt)):
        keyed = keyed_by_group(stream.rows, f"{label}.Cut.{name}", job, load)
        sides[name] = each(keyed, f"{label}.Salt.{name}", salt, load, gives=Keyed)
    return sides | label >> beam.CoGroupByKey(), load


def _probes(group: _Group) -> Iterator[pa.Table]:
    return batched(parcel.table() for parcel in group[1]["probes"])


def _matches(
    probes: Iterable[pa.Table], lookup: Lookup, column: str
) -> Iterator[tuple[pa.Table, tuple[Strings, Strings], Array]]:
    """Bounded tables of pairs, each with its items and faults. One item may be in any number of pairs."""
    for table in probes:
        places, faults, sizes = lookup.find(whole(table[column]))
        for start, stop in strings.slabs(sizes + table.nbytes // len(table), BATCH):
            yield table[start:stop], lookup.take(places[start:stop]), faults[start:stop]


def _lookup(group: _Group, job: Job, joining: Joining) -> Lookup:
    return Lookup([parcel.table() for parcel in group[1]["items"]], joining.duplicates, job.stash.folder)


def _join_first(group: _Group, job: Job, joining: Joining, load: balance.Load) -> Iterator[Parcel]:
    if joining.gathers:
        check_limit(load.pairs)
    for table, item, faults in _matches(map(_by_second, _probes(group)), _lookup(group, job, joining), "first"):
        yield from _halves(table, item, faults, job)


def _bare_first(table: pa.Table, job: Job, joining: Joining) -> Iterator[Parcel]:
    table = _by_second(table)
    item = encode.entries(f"{joining.bare_id}_1", table["first"]), strings.cut(b"", np.zeros(len(table) + 1))
    return _halves(table, item, np.zeros(len(table), np.int8), job)


def _by_second(table: pa.Table) -> pa.Table:
    """Sorted for the second shuffle now, while the rows are still small."""
    keys = hashing.hash64(whole(table["second"]), 0)
    return by_key(table.rename_columns({"key": "key_1"}).append_column("key", [keys]))


def _halves(table: pa.Table, item: tuple[Strings, Strings], faults: Array, job: Job) -> Iterator[Parcel]:
    progress.report("joining first items", len(table), "rows")
    columns = {name: table[name] for name in table.column_names}
    return job.stash.put(pa.table(columns | {"body": item[0], "holes": item[1], "fault": faults}))


def _join_second(group: _Group, job: Job, joining: Joining) -> Iterator[Any]:
    lookup = _lookup(group, job, joining)
    if joining.lists_items:
        yield from map(Aside, job.stash.put(pa.table({"id": lookup.usable_ids()})))
    for table, second, faults in _matches(_probes(group), lookup, "second"):
        progress.report("joining second items", len(table), "rows")
        failed = (table["fault"].to_numpy() != FOUND) | (faults != FOUND)
        if failed.any():
            yield from _reject(table.filter(failed), faults[failed], job)
            table, second = table.filter(~failed), (second[0].filter(~failed), second[1].filter(~failed))
        if len(table):
            more = [encode.entries(joining.label_name, table["label"])]
            if table["index"].null_count < len(table):
                more.append(encode.entries(ROW, table["index"]))
            records, holes = splice.pair((whole(table["body"]), whole(table["holes"])), second, *more)
            yield (
                table.drop_columns(["body", "holes", "fault"])
                .append_column("record", records)
                .append_column("holes", holes)
            )


def _reject(table: pa.Table, second_faults: Array, job: Job) -> Iterator[Any]:
    first_faults = table["fault"].to_numpy()
    first, second, label = (whole(table[name]).cast(pa.string()) for name in ("first", "second", "label"))
    blames_first = (first_faults == MISSING) | ((first_faults != FOUND) & (second_faults != MISSING))
    missing = (first_faults == MISSING) | (second_faults == MISSING)
    culprit = pc.utf8_slice_codeunits(pc.if_else(blames_first, first, second), 0, MAX_SHOWN)
    text = pc.binary_join_element_wise(first, second, label, "\t", null_handling="skip")
    rows = {
        "reason": pc.if_else(missing, "missing_item", "duplicate_item"),
        "text": pc.utf8_slice_codeunits(text, 0, MAX_SHOWN),
        "detail": pc.binary_join_element_wise(
            pc.if_else(missing, "no item has id", "different items have id"), culprit, " "
        ),
    }
    yield from reject(job, table["row"].to_numpy(), pa.table(rows))
    rounded = culprit.filter(pc.and_(missing, pc.match_substring_regex(culprit, r"^\d([.,]\d+)?[eE]\+\d+$")))
    counts = {"missing 1": int((first_faults == MISSING).sum()), "missing 2": int((second_faults == MISSING).sum())}
    yield Facts(Counter(counts), samples={"rounded ids": rounded[:1].to_pylist()})
