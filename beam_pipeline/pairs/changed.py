"""Taking pairs back from a user's own step, which may have dropped, repeated or changed rows and columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.engine.batching import with_columns
from beam_pipeline.engine.steps import FlatMapTables, Tables
from beam_pipeline.errors import DataError
from beam_pipeline.job.counts import Counts, Seen, Totals
from beam_pipeline.job.description import Description
from beam_pipeline.job.roles import Role
from beam_pipeline.pairs.describe import DescribePairs
from beam_pipeline.pairs.describe_items import feature_of
from beam_pipeline.pairs.elements import new_row_ids
from beam_pipeline.pairs.lookup import with_keys
from beam_pipeline.pairs.origin import Origin
from beam_pipeline.pairs.read_items import features_seen
from beam_pipeline.reading.steps import with_origin
from beam_pipeline.records import contents, encode, references, strings, wire
from beam_pipeline.records.strings import BYTES, whole
from beam_pipeline.records.tfrecord import Block

JOINED_LABEL = "joined_label"  # the label that is in the record, by which a change to `label` is noticed
_LABEL_TYPES = {"float": pa.float32(), "int": pa.int64(), "text": BYTES}


@dataclass
class RecordCounts(Counts):
    records: int = 0
    features: dict[str, Seen] = field(default_factory=dict)


def with_joined_label(table: pa.Table) -> Iterator[pa.Table]:
    yield with_columns(table, **{JOINED_LABEL: table["label"]})


def restore(pairs: Tables, origin: Origin, untouched: bool, fields: Mapping[str, str], schema: pa.Schema) -> Tables:
    """The pairs with all the columns of `schema`, and with those that ReadItems would have given for `fields`."""
    if not untouched:
        pairs = pairs | "Restore" >> FlatMapTables(_restored, origin.joining.label_type, schema=schema)
    return pairs | "Fields" >> FlatMapTables(_with_fields, fields) if fields else pairs


def _restored(table: Any, label_type: str) -> Iterator[pa.Table]:
    """schemas.PAIRS from a table that a user's step gave, which need have only the four documented columns."""
    types = {"id_1": BYTES, "id_2": BYTES, "label": _LABEL_TYPES[label_type], "record": BYTES}
    if not isinstance(table, pa.Table) or not types.keys() <= set(table.column_names):
        found = f"has {table.column_names}" if isinstance(table, pa.Table) else f"is a {type(table).__name__}"
        raise DataError(f"an element {found}. A step must give pyarrow.Tables with id_1, id_2, label and record.")
    if not len(table):
        return
    columns = {}
    for name, kind in types.items():
        try:
            columns[name] = whole(table[name]).cast(kind)
        except pa.ArrowException as error:
            raise DataError(f"the column {name} cannot be stored as {kind}: {error}") from None
        if columns[name].null_count:
            raise DataError(f"the column {name} has nulls. Give each row a value, or filter those rows out.")
    zeros = np.zeros(len(table), np.uint64)
    defaults = {"content_1": zeros, "content_2": zeros, "references": references.none(len(table))}
    table = with_columns(table, **{name: each for name, each in defaults.items() if name not in table.column_names})
    yield with_keys(with_origin(with_columns(table, **columns), Role.MAIN, new_row_ids(len(table))))


def _with_fields(table: pa.Table, fields: Mapping[str, str]) -> Iterator[pa.Table]:
    entries = wire.scan(Block.of(whole(table["record"])), "the column record")
    sides = [(f"{name}_{side}", f"{feature}_{side}") for name, feature in fields.items() for side in (1, 2)]
    yield with_columns(table, **{name: contents.feature(entries, feature) for name, feature in sides})


def relabelled(table: pa.Table, label_name: str) -> Iterator[pa.Table | RecordCounts]:
    """Writes each changed label into its record, and counts the features that the records have now."""
    records, changed = whole(table["record"]), np.ones(len(table), bool)
    if JOINED_LABEL in table.column_names:
        changed = pc.not_equal(table["label"], table[JOINED_LABEL]).fill_null(True).to_numpy()
    if changed.any():
        entries = wire.scan(Block.of(records), "the column record")
        others = np.flatnonzero(~entries.named(label_name))
        keys = encode.field(encode.FIELD_1, pa.array([name.encode() for name in entries.names], BYTES))
        values = strings.pick(entries.block.data, entries.start[others], entries.stop[others])
        kept = encode.field(encode.FIELD_1, keys.take(entries.name[others]), values)
        kept = strings.merge(kept, np.searchsorted(entries.record[others], np.arange(len(table) + 1)))
        records = pc.if_else(
            changed, encode.field(encode.FIELD_1, kept, encode.entries(label_name, table["label"])), records
        )
    where = "the column record"
    seen = features_seen(wire.scan(Block.of(records), where), np.arange(len(table)), lambda _: where)
    yield from (RecordCounts(len(table), seen), with_columns(table, record=records))


def describe_changed(describe: DescribePairs, totals: Totals) -> Description:
    """The description of records that a user's step may have changed: their features are those that they have now."""
    found, counts = describe(totals), totals[RecordCounts]
    features = {name: feature_of(name, seen, counts.records) for name, seen in sorted(counts.features.items())}
    features = {name: features[name] for name in [*found.features, *features] if name in features}
    ids = found.id_features if features.keys() >= set(found.id_features) else []
    return replace(found, features=features, id_features=ids, label=found.label if found.label in features else None)
