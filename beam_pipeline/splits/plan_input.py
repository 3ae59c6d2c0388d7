"""Reading what `pairfold plan` needs, in this process and without Beam."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.engine.batching import together, with_columns
from beam_pipeline.errors import DataError
from beam_pipeline.job import schemas
from beam_pipeline.pairs.copies import Copies, by_content, copies_among
from beam_pipeline.pairs.gathered import check_limit
from beam_pipeline.pairs.label_checks import LabelChecks, check_label_name, key_checks, label_checks
from beam_pipeline.pairs.lookup import MISSING, Lookup, blanked, with_keys
from beam_pipeline.pairs.settings import ROLES, ItemSettings, LabelSettings
from beam_pipeline.records import contents, quick_hash, wire
from beam_pipeline.records.strings import whole
from beam_pipeline.similar.settings import SimilarSettings
from beam_pipeline.splits.by_group import ByGroup
from beam_pipeline.splits.plan import cell_column
from beam_pipeline.splits.split import Split
from beam_pipeline.tables.items import read_items, settle_types, survey_items
from beam_pipeline.tables.labels import SurveyedLabels, id_columns, read_labels, suggests_two_tables, survey_labels
from beam_pipeline.tables.matching import Sides, agree, heading_of, matched
from beam_pipeline.tables.rows import TextOptions


@dataclass(frozen=True)
class PlanInput:
    items: ItemSettings
    labels: LabelSettings
    text: Mapping[str, TextOptions]
    separate_ids: bool
    inline: bool
    sides: int

    def read(self, splits: Sequence[Split], warn: Callable[[str], None]) -> tuple[pa.Table, Copies | None, int]:
        """The usable rows and the copies as `compare_splits` takes them, and how many rows are not usable."""
        tables, rows, rejected = [], 0, 0
        for table, bad in self._labels(splits, warn):
            check_limit(rows := rows + len(table))
            tables.append(table)
            rejected += bad
        if not rows:
            raise DataError(f"there are no usable label rows in the input; {rejected:,} were rejected.")
        found = with_keys(with_columns(together(tables), row=np.arange(rows)))
        if not (items := {flag: self._items_of(flag, _fields(splits)) for flag in self.items.patterns()}):
            return found, None, rejected
        self._check_missing(found, items)
        contents = [by_content(lookup.items, flag == "items-2") for flag, lookup in items.items() if lookup]
        copies = Copies([copies_among(together(contents))] if contents else [])
        return self._with_fields(found, items, splits), copies, rejected

    def compared(self, rows: pa.Table, similar: SimilarSettings) -> dict[bool, pa.Table]:
        """The items as `find_near_copies` takes them. Those of a side that has no table are the ids of its rows."""
        found, sides = {}, [whole(rows[f"id_{side}"]) for side in schemas.sides_of(rows)]
        for second, columns in ({False: sides[:1], True: sides[1:]} if self.separate_ids else {False: sides}).items():
            flag = "items-2" if second else "items"
            if flag in self.items.patterns() and (lookup := self._items_of(flag, similar.item_fields(flag))):
                found[second] = lookup.items
                continue
            ids, fields = pa.concat_arrays(columns).drop_null().unique(), {}
            if self.inline:
                entries = wire.of_columns({"text": ids})
                fields = {name: contents.feature(entries, each) for name, each in similar.item_fields(flag).items()}
            found[second] = pa.table({"id": ids, "key": quick_hash.of_strings(ids), **fields})
        return found

    def _labels(self, splits: Sequence[Split], warn: Callable[[str], None]) -> Iterator[tuple[pa.Table, int]]:
        checks = LabelChecks()
        for surveyed in self._surveys(splits):
            check_label_name(surveyed)
            for warning in surveyed.warnings:
                warn(warning)
            if not self.separate_ids and suggests_two_tables(surveyed.names):
                warn(f"the columns of {surveyed.file.path} sound like ids of two tables. If so, pass --separate-ids.")
            for rows in (rows for span in surveyed.spans for rows in read_labels(surveyed, span)):
                for found in label_checks(surveyed, rows.table):
                    checks.add(found)
                roles = np.full(len(rows.table), ROLES[surveyed.spec.flag.removeprefix("--")], np.int8)
                yield with_columns(rows.table.drop_columns("line"), role=roles), len(rows.rejected)
        checks.check()

    def _surveys(self, splits: Sequence[Split]) -> list[SurveyedLabels]:
        """Every label file, with its columns matched to those of the others."""
        self.labels.check_columns(self.sides)
        carried = tuple((cell_column(split), split.column) for split in splits if split.column)
        keys = [cell_column(split) for split in splits if isinstance(split, ByGroup)]
        if not (self.inline or self.items.items):
            keys += id_columns(1 if self.items.items_2 else self.sides)
        surveys = []
        for flag, patterns in self.labels.patterns().items():
            spec = self.labels.spec(flag, self.text[flag], carried, self.sides, tuple(keys))
            spec = replace(spec, inline=self.inline)
            surveys += [survey_labels(file, spec, file.size + 1) for file in storage.match(patterns)]
        headings = [(heading, each.file.path) for each in surveys if (heading := heading_of(each.columns))]
        agreed = agree(headings, Sides(self.separate_ids, self.items.items[:1], self.items.items_2[:1]))
        return [replace(each, columns=matched(each.columns, agreed)) for each in surveys]

    def _check_missing(self, rows: pa.Table, items: Mapping[str, Lookup | None]) -> None:
        """Rows without an item stay, unless their ids have none because they were saved as numbers."""
        for side in schemas.sides_of(rows):
            ids, flag = whole(rows[f"id_{side}"]), "items-2" if side > 1 and self.items.items_2 else "items"
            if lookup := items.get(flag):
                _, faults = lookup.find(ids, rows[f"key_{side}"].to_numpy())
                key_checks("--labels", f"id_{side}", ids.filter(faults == MISSING)).check()

    def _with_fields(self, rows: pa.Table, items: Mapping[str, Lookup | None], splits: Sequence[Split]) -> pa.Table:
        """Adds the features of items that the splits read, as the join would. A row whose item is missing stays."""
        for name, side in itertools.product(_fields(splits), schemas.sides_of(rows)):
            if lookup := items.get("items-2" if side > 1 and self.items.items_2 else "items"):
                places, faults = lookup.find(whole(rows[f"id_{side}"]), rows[f"key_{side}"].to_numpy())
                column = blanked(whole(lookup.items[name]).take(places), faults == MISSING)
                rows = with_columns(rows, **{f"{name}_{side}": column})
        return rows

    def _items_of(self, flag: str, fields: Mapping[str, str]) -> Lookup | None:
        """The ids, contents and fields of this flag's items, if there are any."""
        if not (tables := list(filter(len, self._items(flag, fields)))):
            return None
        items = together(tables)
        items = with_columns(items, key=quick_hash.of_strings(whole(items["id"])), row=np.arange(len(items)))
        return Lookup([items], self.items.duplicate_items or "first")

    def _items(self, flag: str, fields: Mapping[str, str]) -> Iterator[pa.Table]:
        spec, files = self.items.spec(flag, self.text[flag]), storage.match(self.items.patterns()[flag])
        surveys = [survey_items(file, spec, file.size + 1) for file in sorted(files, key=lambda each: each.path)]
        types = settle_types(surveys)
        for surveyed in surveys:
            for rows in (rows for span in surveyed.spans for rows in read_items(surveyed, span, types)):
                entries = rows.entries(surveyed.file.path)
                usable, ids = entries.ids(surveyed.id_name)
                columns = {name: contents.feature(entries, feature) for name, feature in fields.items()}
                table = pa.table({"content": contents.digests(entries, surveyed.id_name), **columns})
                yield with_columns(table.take(usable), id=ids)


def _fields(splits: Sequence[Split]) -> dict[str, str]:
    return {name: feature for split in splits for name, feature in split.item_fields.items()}
