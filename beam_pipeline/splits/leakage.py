"""How many held-out rows share an item, all their items, their pair or a group with training.

A row is seen from each of its ends. `count_ends` needs all the ends of an item together, and `count_rows` the
ends of a row, so either can work on one bucket at a time. Equal rows of one part leak alike, so a row is known
by a hash of its items and needs no number of its own.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from beam_pipeline.dataset import parts
from beam_pipeline.job import schemas
from beam_pipeline.job.roles import Role
from beam_pipeline.pairs.copies import item_hashes
from beam_pipeline.records import hashing
from beam_pipeline.records.hash_set import HashSet
from beam_pipeline.records.strings import Array, sorting
from beam_pipeline.splits.item_groups import groups_in
from beam_pipeline.splits.split import GROUP, Split

TEST = -2  # in place of a fold: `test`, against every row that trains in some fold
FIGURES = ("share_an_item", "share_both_items", "same_pair", "share_first", "share_second", "share_content")
OPTIONAL = ("share_a_group", "share_similar")
Tally: TypeAlias = Counter[tuple[int, str]]
_FEW_ENDS = 10_000

# An end's tag holds its side from 0 and the row's number of sides, in 12 bits each, and above them these flags.
_SIDE_BITS, _SIDE = 12, 0xFFF
_REVERSED = 1 << 24  # the second item's hash is below the first's
_PAIR = 1 << 25  # `row` is the hash of the first two items in either order, and `key` is the lower of them
_GROUP = 1 << 26  # `key` is the item's group
_UNCOUNTED = 1 << 27  # there only to carry _PAIR, or to say that its item is in its part
_DRAWN = 1 << 28  # the row is a negative that was drawn


def items_of(pairs: pa.Table, separate_ids: bool) -> list[Array]:
    """A hash for the item on each side of some pairs."""
    first, *later = (pairs[f"key_{side}"].fill_null(0).to_numpy() for side in schemas.sides_of(pairs, "key"))
    return [first, *(item_hashes(keys, separate_ids) for keys in later)]


def ends_of_pairs(pairs: pa.Table, separate_ids: bool, with_groups: bool) -> pa.Table:
    """`ends_of` for a table of schemas.FOLDED."""
    items = items_of(pairs, separate_ids)
    present = [pairs[f"id_{side}"].is_valid().to_numpy() for side in schemas.sides_of(pairs)[2:]]
    sides = enumerate(items if with_groups else (), 1)
    groups = [groups_or_items(groups_in(pairs, f"{GROUP}_{side}"), keys) for side, keys in sides]
    return ends_of(items, pairs["part"].to_numpy(), present, groups, pairs["role"].to_numpy() == Role.DRAWN)


def ends_of(
    items: Sequence[Array],
    part: Array,
    present: Sequence[Array] = (),
    groups: Sequence[Array] = (),
    drawn: Array | bool = False,
) -> pa.Table:
    """One row for each side of each row. `items` and `groups` hold a 64-bit hash for each side.

    `present` says which rows have a third side, a fourth, and so on.
    """
    first, second = items[:2]
    row = pair = hashing.mix(first, 1) + hashing.mix(second, 1)
    for side, (item, has) in enumerate(zip(items[2:], present, strict=True), 2):
        row = row + hashing.mix(item, side) * has
    backwards, part = second < first, part.astype(np.int32, copy=False)
    tag = backwards * np.uint32(_REVERSED) | (2 + sum(has.astype(np.uint32) for has in present)) << _SIDE_BITS
    tag |= drawn * np.uint32(_DRAWN)

    pieces = []
    for flag, keys in ((0, items), (_GROUP, groups)):
        for side, key in enumerate(keys):
            leads = (backwards == side) * np.uint32(_PAIR) if side < 2 and not flag and not present else 0
            piece = key, row, part, tag | leads | np.uint32(side | flag)
            pieces.append(piece if side < 2 else tuple(column[present[side - 2]] for column in piece))
    if present:
        pieces.append((np.minimum(first, second), pair, part, np.full(len(part), _PAIR | _UNCOUNTED, np.uint32)))
    columns = map(np.concatenate, zip(*pieces, strict=True))
    return pa.table(dict(zip(("key", "row", "part", "tag"), columns, strict=True)))


def groups_or_items(groups: Array, items: Array) -> Array:
    """The hash of each item's group. An item that has none, shown by 0, is a group of its own."""
    return np.where(groups == 0, hashing.mix(items, 3), groups)


def collapsed(ends: pa.Table) -> pa.Table:
    """Equal ends as one row, with their number in the column `count`. Either count takes such a table too."""
    key, row, part, tag = (ends[name].to_numpy() for name in ("key", "row", "part", "tag"))
    codes = _codes(hashing.mix(key, 4) + hashing.mix(row + hashing.mix(part.astype(np.uint64) << 32 | tag, 5), 6))
    some = np.empty(codes.max() + 1, np.int64)
    some[codes] = np.arange(len(codes))
    counts = np.bincount(codes, _counts(ends)).astype(np.int64)
    return ends.select(["key", "row", "part", "tag"]).take(some).append_column("count", [counts])


def uses_in(ends: pa.Table) -> pa.Table:
    """One end for each different item, part and side."""
    key, part, tag = (ends[name].to_numpy() for name in ("key", "part", "tag"))
    uses = {"key": key, "row": np.zeros_like(key), "part": part, "tag": tag & (_SIDE | _GROUP | _UNCOUNTED | _DRAWN)}
    return collapsed(pa.table(uses)).drop_columns("count")


def uncounted(uses: pa.Table) -> pa.Table:
    """Ends that tell `count_ends` which parts their items are in, and are not counted themselves."""
    return uses.set_column(3, "tag", [np.full(len(uses), _UNCOUNTED, np.uint32)])


def _counts(ends: pa.Table) -> Array | None:
    return ends["count"].fill_null(1).to_numpy() if "count" in ends.column_names else None


def _weighted(chosen: Array, counts: Array | None) -> Array:
    return chosen if counts is None else chosen * counts


def count_ends(ends: pa.Table, folds: int, expect_leaks: bool) -> tuple[Tally, pa.Table]:
    """The counts that one bucket of items settles, and some of its held-out ends, keyed by row.

    Either the leaking ends or the clean ones are enough for `count_rows`. With `expect_leaks` the clean ones are
    given, since they are fewer; every held-out row is then counted here, and `count_rows` takes some off again.
    """
    key, row, part, tag = (ends[name].to_numpy() for name in ("key", "row", "part", "tag"))
    leading, counts = np.flatnonzero(tag & _PAIR != 0), _counts(ends)
    tally = _same_pairs(row[leading], part[leading], folds, None if counts is None else counts[leading])

    fold, leaks = trained(_codes(key), part, folds)
    sent = np.flatnonzero((leaks != expect_leaks) & (fold != -1) & (tag & _UNCOUNTED == 0))
    side = tag & (_SIDE | _GROUP | _UNCOUNTED)
    for at, name in enumerate(("share_first", "share_second")):
        tally.update(tally_of(fold, name, _weighted(leaks & (side == at), counts)))
    if expect_leaks:
        rows = tally_of(fold, "rows", _weighted((side == 0) & (fold != -1), counts))
        for name in ("share_an_item", "share_both_items", "share_a_group"):
            tally.update({(index, name): count for (index, _), count in rows.items()})
    # Rows that differ in their part or their direction may leak differently, and so may a row's items and its groups.
    kind = part[sent].astype(np.uint64) << 32 | tag[sent] & (_REVERSED | _GROUP)
    return tally, pa.table(
        {"key": row[sent] + kind * np.uint64(0x9E3779B97F4A7C15), "fold": fold[sent], "tag": tag[sent]}
        | ({} if counts is None else {"count": counts[sent]})
    )


def has_item_on_both_sides(ends: pa.Table) -> bool:
    """Whether one bucket has an item that is first in some label row and second in some."""
    key, side = ends["key"].to_numpy(), ends["tag"].to_numpy() & (_SIDE | _GROUP | _UNCOUNTED | _DRAWN)
    for some in (slice(0, None, len(key) // _FEW_ENDS + 1), slice(None)):  # a sample mostly shows such an item
        first, second = (np.sort(key[some][side[some] == each]) for each in (0, 1))
        if (hashing.find(first, second) >= 0).any():
            return True
    return False


def count_rows(ends: pa.Table, expect_leaks: bool) -> Tally:
    """The counts that need a row's ends together. They may be negative, so add them with `Counter.update`."""
    if not len(ends):
        return Counter()
    key, fold, tag = (ends[name].to_numpy() for name in ("key", "fold", "tag"))
    order = sorting(key)
    key, tag = key[order], tag[order]
    starts = np.flatnonzero(np.r_[True, key[1:] != key[:-1]])
    sizes, side = np.diff(starts, append=len(key)), tag & _SIDE
    counts = _counts(ends)
    counts = None if counts is None else counts[order]
    # Several equal rows may share a key. Each of them sent one end for any given side, so one side counts the rows.
    some = np.add.reduceat(_weighted(side == np.repeat(side[starts], sizes), counts), starts)
    sizes = sizes if counts is None else np.add.reduceat(counts, starts)
    fold, tag = fold[order[starts]], tag[starts]
    every, of_items = some * (sizes == some * (tag >> _SIDE_BITS & _SIDE)), tag & _GROUP == 0
    # A row shares an item unless every end is clean, and shares all its items unless some end is.
    one, both = (-every, -some) if expect_leaks else (some, every)
    return Counter(
        {
            **tally_of(fold, "share_an_item", one * of_items),
            **tally_of(fold, "share_both_items", both * of_items),
            **tally_of(fold, "share_a_group", one * ~of_items),
        }
    )


def measured(split: Split, with_similar: bool) -> tuple[str, ...]:
    """The names of the counts that a build takes."""
    return (*FIGURES, *compress(OPTIONAL, (GROUP in split.item_fields, with_similar)))


def figures(tally: Tally, fold: int, size: int, names: Sequence[str] = FIGURES) -> dict[str, int]:
    """The manifest's entry for a fold, or for TEST."""
    return {"test" if fold == TEST else "val": size, **{name: tally[fold, name] for name in names}}


def scored_in(part: Array) -> Array:
    """The fold whose val each part is, or TEST, or -1."""
    return np.where(part == parts.TEST, TEST, parts.validated_in(part)).astype(np.int16)


def trains_in(part: Array, fold: Array, folds: int) -> Array:
    return np.where(fold == TEST, parts.trains_somewhere(part, folds), parts.split_in(part, fold) == 0)


def trained(things: Array, part: Array, folds: int) -> tuple[Array, Array]:
    """The fold that scores each row, and whether that fold's train has the row's item, group or pair too.

    `things` numbers those items, groups or pairs with small integers.
    """
    encoded = pa.array(part).dictionary_encode()
    distinct, of_row = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
    scored = scored_in(distinct)
    wanted, leaks = np.unique(scored[scored != -1]), np.zeros(len(part), bool)
    # Each fold is a bit, and a thing has the bits of all the folds that one of its rows trains in.
    for start in range(0, len(wanted), 64):
        these = wanted[start : start + 64, None]
        kind = np.min_scalar_type(2 ** len(these) - 1)
        bits = (np.uint64(1) << np.arange(len(these), dtype=np.uint64)).astype(kind)[:, None]
        trains, asks = (
            np.bitwise_or.reduce(bits * each) for each in (trains_in(distinct, these, folds), scored == these)
        )
        of_thing = np.zeros(things.max() + 1, kind)
        np.bitwise_or.at(of_thing, things, trains[of_row])
        leaks |= of_thing[things] & asks[of_row] != 0
    return scored[of_row], leaks


def tally_of(fold: Array, name: str, weights: Array | None = None) -> Tally:
    counts = np.bincount(fold - TEST, weights).astype(np.int64).tolist()
    return Counter({(index + TEST, name): count for index, count in enumerate(counts) if count})


def _codes(things: Array) -> Array:
    return pa.array(things).dictionary_encode().indices.to_numpy()


def _same_pairs(pairs: Array, part: Array, folds: int, counts: Array | None = None) -> Tally:
    ordered = np.sort(pairs)
    twins = HashSet(ordered[1:][ordered[1:] == ordered[:-1]]).find(pairs)
    fold, leaks = trained(twins[twins >= 0], part[twins >= 0], folds)
    return tally_of(fold, "same_pair", _weighted(leaks, None if counts is None else counts[twins >= 0]))
