"""What a dataset of pairs holds, and what may have gone wrong with it, told from a run's facts."""

from dataclasses import dataclass

from beam_pipeline.dataset.manifest import Feature
from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.folds import partition
from beam_pipeline.folds.parts import Role
from beam_pipeline.formats.tables import names
from beam_pipeline.transforms.facts import Facts
from beam_pipeline.transforms.join import Joining
from beam_pipeline.transforms.place import row_feature
from beam_pipeline.transforms.summary import Description

_LABEL_TYPES = {"float": "float", "int": "int64", "text": "bytes"}
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class DescribePairs:
    joining: Joining
    label_type: str
    split_by: str
    separate_ids: bool
    item_types: tuple[tuple[str, str], ...] = ()
    roles: tuple[Role, ...] = ()  # those that were given files

    def __call__(self, facts: Facts) -> Description:
        self._check_item_types(facts)
        features, label = self._item_features(facts), self.joining.label_name
        if label in features:
            raise UsageError(f"--label-name {label} is also the name of an item's feature. Choose another.")
        features[label] = Feature(_LABEL_TYPES[self.label_type], 0 if "unlabelled test" in facts.values else 1)
        features |= row_feature(facts)
        id_names = [facts.samples.get(f"id name {side}", [self.joining.bare_id])[0] for side in (1, 2)]
        return Description(
            features,
            label=label,
            id_features=[f"{name}_{side}" for side, name in enumerate(id_names, 1)],
            warnings=[
                f"the {role.name.lower()} labels have no rows." for role in self.roles if not facts.counts[role.name]
            ],
            versions={"partitioner": partition.version()} if self.split_by == "item" else {},
            hints=self._hints(facts),
            has_leakage=True,
        )

    def _item_features(self, facts: Facts) -> dict[str, Feature]:
        features = {f"{self.joining.bare_id}_1": Feature("bytes")} if self.joining.bare_id else {}
        for name, seen in sorted(facts.features.items(), key=lambda each: (each[0][-1], each[0][:-2])):
            if len(seen.kinds) > 1:
                found = " and ".join(f"{kind} in {path}" for kind, path in sorted(seen.kinds.items()))
                raise DataError(f"feature {name[:-2]!r} is {found}. A feature has one type: write its values alike.")
            shortest = seen.shortest if seen.records == facts.counts[f"items {name[-1]}"] else 0
            features[name] = Feature(next(iter(seen.kinds), "bytes"), shortest, seen.longest)
        return features

    def _check_item_types(self, facts: Facts) -> None:
        columns = [item for side in (1, 2) for item in facts.values.get(f"types {side}", {}).items()]
        for name, kind in self.item_types:
            if not any(names.find([column], name) is not None and found == kind for column, found in columns):
                known = ", ".join(sorted({column for column, _ in columns})[:12]) or "none"
                raise UsageError(
                    f"--item-types {name}:{kind} fits no column. It applies to those of CSV and TSV items, other than "
                    f"the id. The columns are: {known}."
                )

    def _hints(self, facts: Facts) -> list[str]:
        missing, hints = facts.rejected["missing_item"], []
        if rounded := facts.samples.get("rounded ids"):
            hints.append(f"{rounded[0]} looks like an id that a spreadsheet rounded. Export the ids again, as text.")
        if missing and missing >= _NEARLY_ALL * facts.counts["read"]:
            hints.append("Nearly all ids are missing. Check --id-field, --label-columns and --items-2:")
            for side, word in ((1, "first"), (2, "second")):
                labels, items = (_some(facts.samples.get(f"{of} ids {side}", [])) for of in ("label", "item"))
                if facts.counts[f"missing {side}"]:
                    hints.append(f"  the labels' {word} ids are like {labels}; the items' are like {items}")
        if missing > 1 and not self.separate_ids and not (facts.counts["missing 1"] and facts.counts["missing 2"]):
            word = "first" if facts.counts["missing 1"] else "second"
            hints.append(f"Only {word} ids are missing. If each side has its own items, use --items and --items-2.")
        if facts.rejected["duplicate_item"]:
            hints.append("--duplicate-items first or last chooses between different items that have one id.")
        return hints


def _some(ids: list[bytes]) -> str:
    return ", ".join(repr(each[:40].decode(errors="replace")) for each in ids[:3]) or "(none)"
