"""Item files of any format, as serialized tf.Examples."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from beam_pipeline import storage
from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.records import encode, strings, tfrecord, wire
from beam_pipeline.records.compression import Compression
from beam_pipeline.tables import arrow_types, features, names, values
from beam_pipeline.tables.batch import BATCH_BYTES, TEXT, Batch
from beam_pipeline.tables.column_types import Choice, JsonTypes
from beam_pipeline.tables.delimited import Delimited
from beam_pipeline.tables.encoding import marked
from beam_pipeline.tables.header import Expected
from beam_pipeline.tables.json_values import GIVEN, common_type
from beam_pipeline.tables.jsonl import JsonLines
from beam_pipeline.tables.kinds import sniff
from beam_pipeline.tables.rows import TextOptions, rejected_rows
from beam_pipeline.tables.survey import survey_table
from beam_pipeline.tables.table import Span, Table, Wanted
from beam_pipeline.tables.whole_numbers import WHOLE, Digits


@dataclass(frozen=True)
class ItemSpec:
    flag: str
    options: TextOptions
    id_field: str
    types: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class SurveyedItems:
    """`types` maps a table's columns to int, float or text, or to empty for one that holds no value.

    A column that was given a type has that, and is in `given`. `choice` is what the user asked for.
    """

    file: storage.File
    spans: tuple[Span, ...]
    id_name: str
    types: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    table: Table | None = None
    compression: Compression = "none"
    given: frozenset[str] = frozenset()
    choice: Choice = field(default_factory=lambda: Choice(None, ()))
    digits: Digits = field(default_factory=Digits)

    @property
    def numbered(self) -> bool:
        """Whether `lines` count from the start of the file rather than of the span."""
        return self.table is not None


@dataclass(frozen=True)
class ItemRows:
    """One tf.Example an item. With `in_place`, `block.offset` is where `block.data` is in the file."""

    block: tfrecord.Block
    lines: strings.Array
    rejected: pa.Table
    in_place: bool
    warnings: tuple[str, ...] = ()
    known: wire.Entries | None = None  # of a block that was encoded here

    def entries(self, path: str) -> wire.Entries:
        return self.known or wire.scan(self.block, path)


def check_types(spec: ItemSpec) -> None:
    for _, kind in spec.types:
        if kind not in features.ITEM_TYPES:
            raise UsageError(f"--item-types: {kind!r} is not a type. Expected one of {', '.join(features.ITEM_TYPES)}.")


def survey_items(file: storage.File, spec: ItemSpec, span_bytes: int) -> SurveyedItems:
    """Finds a file's format, its id column and the types of its columns, and divides it into spans."""
    check_types(spec)
    start = sniff(file)
    if not start.head:
        return SurveyedItems(file, (Span(),), spec.id_field, compression=start.compression)
    # One or two bytes are no table, and what is left of a record's length can look like a blank line or a comment.
    stub = len(start.head) < 3 and (start.head not in (b"\n", b"\r\n") or "tfr" in file.path.rpartition("/")[2])
    if start.kind == "tfrecord" or (stub and not marked(start.head) and start.head != b"[]"):
        return _survey_records(file, spec, start.compression, span_bytes)
    choice, keys = Choice(spec.options.columns, spec.types), [key for key, _ in file.partitions]
    seen = JsonTypes(
        file.path,
        spec.id_field,
        choice,
        needs_id=names.is_position(spec.id_field) or names.find(keys, spec.id_field) is None,
    )
    table = survey_table(file, start, spec.flag, spec.options, span_bytes, Expected((spec.id_field,)), seen)
    if not table.names:
        return SurveyedItems(file, table.spans, spec.id_field, warnings=table.warnings, table=table)
    index = names.find(table.all_names, spec.id_field)
    id_name = seen.id_name if seen.id_name is not None or index is None else table.all_names[index]
    if id_name is None:
        raise _no_id(file.path, table, spec)
    chosen = choice.of(table.all_names)
    names.check_distinct(file.path, [name for name in table.names if name in chosen or name == id_name])
    for name in table.names[: table.row_numbers] if not choice.columns else ():
        if not chosen[name]:
            del chosen[name]
    types = {name: kind or "text" for name, kind in chosen.items()}
    if isinstance(table, JsonLines):
        types = {name: types[name] for name, _ in table.folders if name in types} | seen.types
    for name, held in zip(table.names, table.types, strict=False):
        if name in chosen or name == id_name:
            own = arrow_types.kind_of(file.path, name, held, lists=name != id_name)
            types[name] = chosen.get(name) or own
    given = frozenset(name for name, kind in types.items() if kind.startswith(GIVEN) or chosen.get(name))
    types = {name: kind.removeprefix(GIVEN) for name, kind in types.items()} | {id_name: "text"}
    seen.digits.add_table(table, types.keys() - given - {id_name})
    return SurveyedItems(
        file, table.spans, id_name, types, table.warnings, table, given=given, choice=choice, digits=seen.digits
    )


def id_flag(spec: ItemSpec) -> str:
    if spec.flag.startswith("--item-table"):
        return f"{spec.flag}-id-field"
    return "--id-field-2" if spec.flag.endswith("-2") else "--id-field"


def _survey_records(file: storage.File, spec: ItemSpec, compression: Compression, span_bytes: int) -> SurveyedItems:
    if names.is_position(spec.id_field):
        raise UsageError(
            f"{id_flag(spec)} {spec.id_field} is a position, but the features of the TFRecords in {file.path} have "
            "no order. Give the feature's name; `pairfold inspect` lists them."
        )
    if any(map(names.is_position, spec.options.columns or ())):
        raise UsageError(f"--item-columns has a position, but the features in {file.path} have no order. Give names.")
    bounds = tfrecord.find_spans(file, span_bytes) if compression == "none" else []
    spans = tuple(Span(start, stop) for start, stop in bounds) or (Span(),)
    choice = Choice(spec.options.columns and (spec.id_field, *spec.options.columns), spec.types)
    types = {key: kind or "text" for key, kind in choice.of([key for key, _ in file.partitions]).items()}
    return SurveyedItems(file, spans, spec.id_field, types, compression=compression, choice=choice)


def _no_id(path: str, table: Table, spec: ItemSpec) -> DataError:
    fix = f"It has {names.shown(table.all_names)}. Name the one with the id, or its position, with {id_flag(spec)}."
    if isinstance(table, Delimited) and not table.header:
        fix = (
            f"It seems to have no header: give the id's position, as in {id_flag(spec)} 1, or pass "
            f"{names.option(spec.flag, 'header', 'yes')}."
        )
    if isinstance(table, Delimited) and len(table.names) == 1:
        fix += f" If it has more columns, pass {names.option(spec.flag, 'delimiter', 'SIGN')}."
    return DataError(f"{path} has no column {spec.id_field!r}. {fix}")


def settle_types(surveys: Iterable[SurveyedItems]) -> dict[str, str]:
    """The type of each column over all the files of one side. Floats that are integers in truth are WHOLE."""
    digits = Digits()
    seen: dict[str, dict[str, str]] = {}
    for surveyed in sorted(surveys, key=lambda each: each.file.path):
        digits.large |= surveyed.digits.large
        digits.fractional |= surveyed.digits.fractional | surveyed.given
        for name, kind in surveyed.types.items():
            seen.setdefault(name, {}).setdefault(kind, surveyed.file.path)
    settled = {}
    for name, paths in sorted(seen.items()):
        settled[name] = "empty"
        for kind in sorted(paths):
            if (common := common_type(settled[name], kind)) is None:
                raise _two_types(name, settled[name], kind, paths)
            settled[name] = common
        if settled[name] == "float" and name in digits.large and name not in digits.fractional:
            settled[name] = WHOLE
    return settled


def as_read(kind: str, given: bool) -> str:
    """A settled type as the readers of JSON and of mappings take it. They convert values to one marked as GIVEN."""
    return GIVEN + "int" if kind == WHOLE else GIVEN + kind if given else kind


def _two_types(name: str, first: str, second: str, paths: Mapping[str, str]) -> DataError:
    if paths[first] == paths[second]:  # batches of one collection of mappings
        return DataError(
            f"{paths[first]}: feature {name!r} is a number in some items and text in others. "
            f"A feature has one type: settle it, as in --item-types {name}:text."
        )
    return DataError(
        f"feature {name!r} is {first} in {paths[first]} and {second} in {paths[second]}. "
        f"A feature has one type; settle it, as in --item-types {name}:{first}."
    )


def read_items(surveyed: SurveyedItems, span: Span, types: Mapping[str, str]) -> Iterator[ItemRows]:
    if (table := surveyed.table) is None:
        yield from _read_records(surveyed, span)
        return
    id_name, columns = surveyed.id_name, {name: at for at, name in enumerate(table.all_names) if name in surveyed.types}
    kinds = {name: types.get(name, kind) for name, kind in surveyed.types.items() if name != id_name}
    marked_kinds = {name: as_read(kind, name in surveyed.given) for name, kind in kinds.items()}
    for batch in table.read(span, Wanted(columns, "bad_item", marked_kinds, frozenset([id_name]))):
        if columns:
            batch = arrow_types.as_text(batch, id_name, True, "bad_item")
            ids = values.trim(batch.columns[id_name])
            batch = batch.with_column(id_name, ids)
            batch = batch.reject(values.is_empty(ids), "bad_item", f"its {id_name!r} is empty")
        for name in [name for name in kinds if name in batch.columns]:
            kind, commas = marked_kinds[name].removeprefix(GIVEN), columns[name] in table.decimal_commas
            batch = features.as_feature(batch, name, kind, name in surveyed.given, commas)
        yield from encoded(batch)


def _read_records(surveyed: SurveyedItems, span: Span) -> Iterator[ItemRows]:
    line, folders = 1, Batch({}, np.ones(1, np.int64), lambda _: [""])
    for key, value in dict(surveyed.file.partitions).items():
        if key in surveyed.types and value is not None:
            folders = folders.with_column(key, pa.array([value], TEXT))
            folders = features.as_feature(folders, key, surveyed.types[key], given=True)
            if folders.faults:
                raise DataError(f"{surveyed.file.path}: its folder does not fit --item-types: {folders.faults[0][3]}.")
    for block in tfrecord.read_blocks(surveyed.file, surveyed.compression, span.start, span.stop, grows=True):
        in_place = surveyed.compression == "none"
        if folders.columns or surveyed.choice.columns:
            block, in_place = _rewritten(wire.scan(block, surveyed.file.path), surveyed.choice, folders.columns), False
        yield ItemRows(block, np.arange(line, line + len(block)), rejected_rows(), in_place, folders.warnings)
        line += len(block)


def _rewritten(entries: wire.Entries, choice: Choice, constants: Mapping[str, pa.Array]) -> tfrecord.Block:
    """Drops the features that were not chosen, and adds each of the `constants` to the records that lack it."""
    chosen, count = choice.of(entries.names), len(entries.block)
    kept = np.array([name in chosen for name in entries.names], bool)[entries.name]
    keys = pa.array([encode.key_field(name.encode()) for name in entries.names], strings.BYTES).take(entries.name[kept])
    found = encode.field(
        encode.FIELD_1, keys, strings.pick(entries.block.data, entries.start[kept], entries.stop[kept])
    )
    parts = [strings.merge(found, np.searchsorted(entries.record[kept], np.arange(count + 1)))]
    for name, value in constants.items():
        lacking = np.ones(count, bool)
        lacking[entries.record[entries.named(name)]] = False
        parts.append(encode.entries(name, value.take(pa.array(np.zeros(count, np.int64), mask=~lacking))))
    return tfrecord.Block.of(encode.field(encode.FIELD_1, *parts))


def _weights(columns: Sequence[pa.Array]) -> strings.Array:
    """About how many bytes each row's values take."""
    total = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if not pa.types.is_large_list(column.type):
            total += strings.sizes(column) + 2 if column.type in (TEXT, strings.BYTES) else 8
        elif column.type.value_type in (TEXT, strings.BYTES):
            total += np.diff(strings.bounds_of(_weights([column.values]))[column.offsets.to_numpy()])
        else:
            total += np.diff(column.offsets.to_numpy()) * (4 if column.type.value_type == pa.float32() else 8)
    return total


def encoded(batch: Batch) -> Iterator[ItemRows]:
    """The batch as Examples, a piece at a time: every record repeats the names, so short cells grow many times over."""
    rejected = rejected_rows(sorted(batch.faults))
    if not len(batch.lines):
        yield ItemRows(tfrecord.Block.of(pa.array([], strings.BYTES)), batch.lines, rejected, False, batch.warnings)
        return
    weights = _weights(list(batch.columns.values())) + sum(len(name.encode()) + 12 for name in batch.columns)
    for start, stop in strings.slabs(weights, 2 * BATCH_BYTES):
        entries = wire.of_columns({name: column[start:stop] for name, column in batch.columns.items()})
        yield ItemRows(entries.block, batch.lines[start:stop], rejected, False, batch.warnings, entries)
        rejected = rejected_rows()
