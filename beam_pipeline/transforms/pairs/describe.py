"""What a dataset of pairs holds, and what may have gone wrong with it, told from a run's counts."""

import re
from dataclasses import dataclass, replace

from beam_pipeline.dataset.manifest import Feature
from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.folds import partition
from beam_pipeline.folds.parts import Role
from beam_pipeline.formats.tables import names
from beam_pipeline.formats.tables.column_types import meant
from beam_pipeline.transforms.counts import RowCounts, Seen, Totals
from beam_pipeline.transforms.manifest import Description
from beam_pipeline.transforms.pairs.join import JoinCounts, Joining
from beam_pipeline.transforms.pairs.read_items import ItemCounts
from beam_pipeline.transforms.pairs.read_labels import LabelValues
from beam_pipeline.transforms.place import row_feature
from beam_pipeline.transforms.rejects import Rejections

_LABEL_TYPES = {"float": "float", "int": "int64", "text": "bytes"}
_NEARLY_ALL = 0.9
_WORDS = {1: "first", 2: "second", 3: "third"}


@dataclass(frozen=True)
class DescribePairs:
    joining: Joining
    label_type: str
    split_by: str
    separate_ids: bool
    item_types: tuple[tuple[str, str], ...] = ()
    roles: tuple[Role, ...] = ()  # those that were given files

    def __call__(self, totals: Totals) -> Description:
        items, lacking, read = totals[ItemCounts], totals[JoinCounts].lacking, totals[RowCounts].read
        self._check_item_types(items)
        features, label = self._item_features(items, lacking), self.joining.label_name
        if label in features:
            raise UsageError(f"--label-name {label} is also the name of an item's feature. Choose another.")
        features[label] = Feature(_LABEL_TYPES[self.label_type], 0 if "label" in lacking else 1)
        sides = range(1, max([2, *items.id_names]) + 1)
        return Description(
            features | row_feature(totals),
            label=label,
            id_features=[f"{items.id_names.get(side, self.joining.bare_id)}_{side}" for side in sides],
            warnings=[f"the {role.name.lower()} labels have no rows." for role in self.roles if not read[role]]
            + totals[LabelValues].warnings(),
            versions={"partitioner": partition.version()} if self.split_by == "item" else {},
            hints=self._hints(totals),
            has_leakage=True,
        )

    def _item_features(self, items: ItemCounts, lacking: set[str]) -> dict[str, Feature]:
        features = {f"{self.joining.bare_id}_1": Feature("bytes")} if self.joining.bare_id else {}
        for (side, name), seen in sorted(items.features.items()):
            found = feature_of(name, seen, items.items[side])
            features[f"{name}_{side}"] = replace(found, min_length=0) if f"id_{side}" in lacking else found
        return features

    def _check_item_types(self, items: ItemCounts) -> None:
        columns = sorted({column for column, _ in items.column_types} | {name for _, name in items.features})
        for name in sorted(items.asked):
            if columns and not names.is_position(name) and not any(meant(name, [column]) for column in columns):
                raise UsageError(f"--item-columns names {name!r}, which no item has. Check its spelling.")
        for name, kind in self.item_types:
            if not any(meant(name, [column]) and found == kind for column, found in items.column_types):
                known = ", ".join(sorted({column for column, _ in items.column_types})[:12]) or "none"
                raise UsageError(
                    f"--item-types {name}:{kind} fits no column. It applies to those of tables, other than the id, and "
                    f"not to TFRecords. The columns are: {known}."
                )

    def _hints(self, totals: Totals) -> list[str]:
        joined, reasons, hints = totals[JoinCounts], totals[Rejections].reasons, []
        missing, sides = reasons["missing_item"], sorted(+joined.missing)
        if joined.rounded_ids:
            rounded = joined.rounded_ids[0]
            hints.append(f"{rounded} looks like an id that a spreadsheet rounded. Export the ids again, as text.")
        for whose, ids in (("labels", joined.ids), ("items", totals[ItemCounts].ids)) if missing else ():
            if floats := [each for side in sides for each in ids.get(side, []) if re.fullmatch(rb"-?\d+[.,]0+", each)]:
                saved = floats[0].decode()
                hints.append(
                    f"The {whose}' ids were saved as floats: {saved} is not {saved.rstrip('0')[:-1]}. Save them as "
                    "whole numbers; in pandas, convert their columns with astype('Int64')."
                )
                return hints
        if missing and missing >= _NEARLY_ALL * totals[RowCounts].read.total():
            hints.append("Nearly all ids are missing. Check --id-field, --label-columns and --items-2:")
            for side in sides:
                labels, items = _some(joined.ids[side]), _some(totals[ItemCounts].ids.get(side, []))
                hints.append(f"  the labels' {_WORDS[side]} ids are like {labels}; the items' are like {items}")
        if missing > 1 and not self.separate_ids and len(sides) == 1:
            word = _WORDS[sides[0]]
            hints.append(f"Only {word} ids are missing. If each side has its own items, use --items and --items-2.")
        if reasons["duplicate_item"]:
            hints.append("--duplicate-items first or last chooses between different items that have one id.")
        return hints


def feature_of(name: str, seen: Seen, records: int) -> Feature:
    """A feature as it was seen in some of so many records."""
    if len(seen.kinds) > 1:
        found = " and ".join(f"{kind} in {path}" for kind, path in sorted(seen.kinds.items()))
        raise DataError(f"feature {name!r} is {found}. A feature has one type: write its values alike.")
    return Feature(next(iter(seen.kinds), "bytes"), seen.shortest if seen.records == records else 0, seen.longest)


def _some(ids: list[bytes]) -> str:
    return ", ".join(repr(each[:40].decode(errors="replace")) for each in ids[:3]) or "(none)"
