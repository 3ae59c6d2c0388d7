"""The join: a CoGroupByKey for each side of a pair, on a bucket of its id. Only ids and references are shuffled."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.engine.batching import batched, row_bytes, sorted_by, taken, with_columns
from beam_pipeline.engine.grouping import Group, GroupTables, Shuffling
from beam_pipeline.engine.salting import CoGroup, CoGroupTables, Load, measure_load
from beam_pipeline.engine.steps import FlatMapTables, FlattenTables, Tables, flattened, on_each
from beam_pipeline.errors import DataError
from beam_pipeline.job import schemas
from beam_pipeline.job.counts import SAMPLES, Counts, RowCounts
from beam_pipeline.job.job import LINE_BITS, Job
from beam_pipeline.job.ledger import REJECTED, FlatMapAndCount, Ledger
from beam_pipeline.job.rejects import reject
from beam_pipeline.job.roles import Role
from beam_pipeline.pairs import later_sides
from beam_pipeline.pairs.gathered import check_limit
from beam_pipeline.pairs.label_checks import ROUNDED
from beam_pipeline.pairs.lookup import FOUND, MISSING, Lookup, blanked, nulls_in, with_keys
from beam_pipeline.pairs.settings import Joining
from beam_pipeline.pairs.sides import rendered_as, renderings
from beam_pipeline.reading.numbering import row_numbers
from beam_pipeline.records import encode, references, splice, strings
from beam_pipeline.records.strings import whole
from beam_pipeline.runners import progress
from beam_pipeline.tables.rows import MAX_SHOWN

_ITEM_FILE_BYTES_A_BUCKET = 64 << 20


@dataclass
class JoinCounts(Counts):
    missing: Counter[int] = field(default_factory=Counter)  # by side: rows whose id has no item
    ids: dict[int, list[bytes]] = field(default_factory=dict)  # by side: some of those ids
    rounded_ids: list[str] = field(default_factory=list)
    lacking: set[str] = field(default_factory=set)  # the columns of labels that some written row has no value in
    headless: set[int] = field(default_factory=set)  # the files in which what looked like a header is data


def join_sides(inputs: Mapping[str, Any], job: Job, ledger: Ledger, joining: Joining) -> Tables:
    """Joins "labels" with "items", or with "items_2" on every side but the first if that is given.

    Without "items", the first side is just its id. A row whose id is null on some side gets nothing from that side.
    "labels" may be Branches.
    """
    items = {1: inputs["items"]} if "items" in inputs else {}
    items |= dict.fromkeys(range(2, joining.sides + 1), inputs.get("items_2", items.get(1)))
    in_turn, at_once = ([*items], []) if len(items) <= 2 else ([min(items)], [*items][1:])
    hashed = on_each(inputs["labels"], "HashIds", lambda: FlatMapTables(_hash_ids, min(items)))
    labels = rows = flattened(hashed, "AllRows")
    load = measure_load(list(dict.fromkeys(items.values())), rows, [f"key_{side}" for side in in_turn])
    for earlier, side in enumerate(in_turn):
        rows = _join_side(items[side], rows, side, job, joining, load, earlier)
    if at_once:
        answers = tuple(
            {"items": items[2], "labels": labels} | f"SidesFrom{under}" >> _LookUp(job, joining, at_once, under)
            for under in renderings(at_once)
        )
        found = {"rows": rows, "answers": answers | "Answers" >> FlattenTables()}
        rows = found | later_sides.ReturnToRows(job.shuffling, load, at_once)
    return rows | "Splice" >> FlatMapAndCount(ledger, _splice, job, joining, schema=schemas.PAIRS, also=[REJECTED])


def _join_side(
    items: Tables, rows: Tables, side: int, job: Job, joining: Joining, load: beam.pvalue.AsSingleton, earlier: int = 0
) -> Tables:
    lookup = items | f"Side{side}" >> FlatMapTables(_for_side, rendered_as(side))
    grouping = CoGroupTables(job.shuffling, load, f"key_{side}", earlier)
    groups = {"lookup": lookup, "rows": rows} | f"ById{side}" >> grouping
    return groups | f"AddItem{side}" >> FlatMapTables(_add_item, side, joining, load, job.shuffling)


class _LookUp(beam.PTransform):
    """Joins "labels" with "items" on all those of the `sides` that use the rendering `under`: see later_sides.py."""

    def __init__(self, job: Job, joining: Joining, sides: list[int], under: int) -> None:
        super().__init__()
        self._job, self._joining, self._under = job, replace(joining, gathers=False), under  # its rows are not pairs
        self._sides = [side for side in sides if rendered_as(side) == under]

    @beam.typehints.no_annotations
    def expand(self, inputs: Mapping[str, Tables]) -> Tables:
        items, under = inputs["items"], self._under
        ids = inputs["labels"] | "Ids" >> FlatMapTables(later_sides.ids_as_rows, self._sides, under)
        joined = _join_side(items, ids, under, self._job, self._joining, measure_load([items], ids, [f"key_{under}"]))
        return joined | "Answers" >> FlatMapTables(later_sides.answers, under)


class UsableItems(beam.PTransform):
    """Gives each item that a pair could be joined with once, without its entries."""

    def __init__(self, job: Job, joining: Joining) -> None:
        super().__init__()
        self._job, self._duplicates = job, joining.duplicates

    def expand(self, items: Tables) -> Tables:
        bare = items | "DropEntries" >> FlatMapTables(_for_side, None)
        groups = bare | GroupTables(self._job.shuffling, self._job.buckets(_ITEM_FILE_BYTES_A_BUCKET))
        return groups | "Choose" >> FlatMapTables(_usable, self._duplicates, schema=schemas.ITEMS)


def _usable(group: Group, duplicates: str | None) -> Iterator[pa.Table]:
    lookup = Lookup(group[1], duplicates)
    yield lookup.items.filter(~lookup.ambiguous)


def _hash_ids(rows: pa.Table, first_joined: int) -> Iterator[pa.Table]:
    yield sorted_by(with_keys(rows), f"key_{first_joined}")


def _for_side(items: pa.Table, side: int | None) -> Iterator[pa.Table]:
    """The items with the entries of this rendering alone, under names without its number."""
    of_sides = [name for name in items.column_names if name.startswith(("entries_", "references_"))]
    own = {name: items[f"{name}_{side}"] for name in ("entries", "references")} if side else {}
    yield with_columns(items.drop_columns(of_sides), **own)


def _add_item(group: CoGroup, side: int, joining: Joining, load: Load, shuffling: Shuffling) -> Iterator[pa.Table]:
    """Adds the columns of each row's item as X_N, and `fault_N`. One item may be in any number of rows."""
    if joining.gathers:
        check_limit(load.rows)
    tables = list(group[1]["lookup"])
    lookup = Lookup(tables or [_NO_ITEM], joining.duplicates)
    items = lookup.items.drop_columns(["id", "key", "row"])
    sizes, limit = row_bytes(items), shuffling.table_bytes(load.row_bytes)
    for rows in batched(group[1]["rows"], limit // 2):  # most often there is then room for their items' columns
        progress.report(f"joining side {side}", len(rows), "rows")
        places, faults = lookup.find(ids := whole(rows[f"id_{side}"]), rows[f"key_{side}"].to_numpy())
        unused, faults = faults != FOUND, np.where(nulls_in(ids), np.int8(FOUND), faults)
        for start, stop in strings.slabs(sizes[places] + rows.nbytes // len(rows), limit):
            found = taken(items, places[start:stop])
            added = {f"{name}_{side}": blanked(whole(found[name]), unused[start:stop]) for name in found.column_names}
            yield with_columns(rows[start:stop], **added, **{f"fault_{side}": faults[start:stop]})


# For a bucket that has rows and no items. No row has an empty id.
_NO_ITEM = pa.Table.from_pylist(
    [{"id": b"", "key": 0, "row": 0, "content": 0, "entries": b"", "references": b""}],
    pa.schema([*schemas.ITEMS, ("entries", strings.BYTES), ("references", strings.BYTES)]),
)


def _splice(rows: pa.Table, job: Job, joining: Joining) -> Iterator[Any]:
    """Rejects the rows that lack an item, and makes the records of the others."""
    sides = schemas.sides_of(rows)
    if joining.bare_id:
        entries, zeros = encode.entries(f"{joining.bare_id}_1", rows["id_1"]), np.zeros(len(rows), np.uint64)
        rows = with_columns(rows, entries_1=entries, references_1=references.none(len(rows)), content_1=zeros)
        rows = with_columns(rows, fault_1=zeros.astype(np.int8))
    failed = np.any([rows[f"fault_{side}"].to_numpy() != FOUND for side in sides], axis=0)
    if failed.any():
        yield from _reject(rows.filter(failed), sides, job)
        rows = rows.filter(~failed)
    if not len(rows):
        return
    if schemas.MAYBE_HEADER in rows.column_names and len(data := rows.filter(rows[schemas.MAYBE_HEADER])):
        _check_numbers(data)
        yield JoinCounts(headless=set((data["row"].to_numpy() >> LINE_BITS).tolist()))
    yield JoinCounts(lacking={name for name in rows.column_names if rows[name].null_count})
    own = {
        name.removeprefix(schemas.FEATURE): rows[name] for name in rows.column_names if name.startswith(schemas.FEATURE)
    }
    features = {joining.label_name: rows["label"]} | row_numbers(rows) | own
    items = [(whole(rows[f"entries_{side}"]), whole(rows[f"references_{side}"])) for side in sides]
    more = [encode.entries(name, column) for name, column in features.items()]
    records, left_out = splice.record(items, *more)
    if len(items) > 2:
        rows = with_columns(rows, **{schemas.LATER_SIDES: splice.later_sides(items, *more)})
    used_up = {
        schemas.MAYBE_HEADER,
        *(f"{name}_{side}" for name in ("entries", "references", "fault") for side in sides),
    }
    yield with_columns(rows.drop_columns(used_up.intersection(rows.column_names)), record=records, references=left_out)


def _check_numbers(rows: pa.Table) -> None:
    """Rows are numbered before the join can tell that what looked like a header is data."""
    for row in rows.select(["id_1", "id_2", "role"]).to_pylist():
        if row["role"] == Role.TEST:
            raise DataError(
                f"a first row of --test-labels looks like a header, but {row['id_1'].decode()!r} and "
                f"{row['id_2'].decode()!r} are ids of items. Pass --test-labels-header no, or yes if it is one."
            )


def _reject(rows: pa.Table, sides: list[int], job: Job) -> Iterator[Any]:
    if schemas.MAYBE_HEADER in rows.column_names:
        lacking = np.any([rows[f"fault_{side}"].to_numpy() == MISSING for side in sides], axis=0)
        headers = pc.and_(rows[schemas.MAYBE_HEADER].fill_null(False), lacking)
        yield RowCounts(read=Counter({role: -rows.filter(headers)["role"].to_pylist().count(role) for role in Role}))
        rows = rows.filter(pc.invert(headers))
    faults = np.stack([rows[f"fault_{side}"].to_numpy() for side in sides])
    ids = [whole(rows[f"id_{side}"]).cast(pa.string()) for side in sides]
    missing = (faults == MISSING).any(axis=0)
    blamed = np.where(missing, (faults == MISSING).argmax(axis=0), (faults != FOUND).argmax(axis=0))
    culprit = pc.utf8_slice_codeunits(pc.choose(blamed, *ids), 0, MAX_SHOWN)
    text = pc.binary_join_element_wise(*ids, whole(rows["label"]).cast(pa.string()), "\t", null_handling="skip")
    why = pc.if_else(missing, "no item has id", "different items have id")
    found = {
        "reason": pc.if_else(missing, "missing_item", "duplicate_item"),
        "text": pc.utf8_slice_codeunits(text, 0, MAX_SHOWN),
        "detail": pc.binary_join_element_wise(why, culprit, " "),
    }
    yield from reject(job, rows["row"].to_numpy(), pa.table(found))
    rounded = culprit.filter(pc.and_(missing, pc.match_substring_regex(culprit, ROUNDED)))
    counts = JoinCounts(rounded_ids=rounded[:1].to_pylist())
    for side, lacks in zip(sides, faults == MISSING, strict=True):
        counts.missing[side], counts.ids[side] = (
            int(lacks.sum()),
            whole(rows[f"id_{side}"]).filter(lacks).sort()[:SAMPLES].to_pylist(),
        )
    yield counts
