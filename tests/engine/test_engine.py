import os
from collections import Counter

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline.engine import salting, scratch
from beam_pipeline.engine.batching import reordered
from beam_pipeline.engine.grouping import Buckets, Shuffling
from beam_pipeline.engine.merging import in_order
from beam_pipeline.engine.steps import FlatMapTables, FlatMapTo, checked
from beam_pipeline.records.hashing import mix
from beam_pipeline.records.strings import BYTES
from beam_pipeline.runners.local import LocalRunner
from tests.support.shared import ROOT


def test_a_table_is_saved_once_and_its_slices_travel_as_references(tmp_path):
    coder, table = scratch.TableCoder(str(tmp_path)), pa.table({"n": np.arange(20_000)})
    again = coder.decode(coder.encode(table))
    encoded = coder.encode(scratch.slice_of(scratch.slice_of(again, 100, 15_000), 5, 10_000))
    assert len(encoded) < 300 and len(os.listdir(tmp_path)) == 1
    assert coder.decode(encoded)["n"].to_pylist() == list(range(105, 10_100))


def test_only_the_tables_that_are_in_no_file_yet_are_saved_for_a_later_step(tmp_path):
    table = pa.table({"n": np.arange(20_000)})
    scratch.spill(table, str(tmp_path))
    tables = [scratch.slice_of(table, 5, 9), table[100:102], scratch.slice_of(table, 50, 51), table[200:201]]
    found = [scratch.load_rows(rows)["n"].to_pylist() for rows in scratch.in_files(tables, str(tmp_path))]
    assert found == [[5, 6, 7, 8], [50], [100, 101, 200]]
    assert len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize("rows", [0, 5, 3000])
def test_reordering_gives_what_arrow_takes(rows):
    rng, numbers = np.random.default_rng(0), np.arange(rows + 2)
    columns = {
        "small": numbers.astype(np.int8),
        "hash": mix(numbers, 0),
        "float": numbers.astype(np.float32) / 7,
        "lacking": pa.array(numbers, mask=numbers % 3 == 0),
        "flag": numbers % 2 == 0,
        "time": pa.array(numbers, pa.timestamp("s")),
        "even": pa.array([b"%05d" % at for at in numbers], BYTES),
        "empty": pa.array([b""] * len(numbers), BYTES),
        "uneven": pa.array([b"%d" % at for at in numbers], BYTES),
        "in_two": pa.chunked_array([numbers[:3], numbers[3:]]),
    }
    table, order = pa.table(columns)[2:], rng.permutation(rows)
    assert reordered(table, order).equals(table.take(order))


@pytest.mark.parametrize("count", [1, 7, 256, 257, 70_000])
def test_a_table_is_sorted_into_its_groups_and_keeps_its_order_within_each(count):
    keys = mix(np.arange(2000), 0)
    table, groups = Buckets(count).sort(pa.table({"key": keys, "row": np.arange(len(keys))}))
    expected = sorted(((key >> 32) * count >> 32, row) for row, key in enumerate(keys.tolist()))
    assert list(zip(groups.tolist(), table["row"].to_pylist(), strict=True)) == expected
    assert Buckets(count).sort(table)[0] is table


def test_strings_of_one_width_are_saved_without_their_bounds_and_come_back_as_they_were(tmp_path):
    ids = [b"%05d" % at for at in range(3000)]
    even = pa.table({"id": pa.array(ids, BYTES), "none": pa.array([b""] * len(ids), BYTES)})[500:]
    assert os.path.getsize(path := scratch.save(even, str(tmp_path))) < 6 * len(even)
    assert scratch.load(path).equals(even, check_metadata=True)

    others = {
        "own": pa.array(ids, pa.binary(5)),
        "lacking": pa.array([None, *ids[1:]], BYTES),
        "uneven": pa.array([ids[0] + ids[1], b"", *ids[2:]], BYTES),
        "in_two": pa.chunked_array([ids[:1200], ids[1200:]], BYTES),
    }
    mixed = pa.table({"id": pa.array(ids, BYTES), **others})
    assert scratch.load(scratch.save(mixed, str(tmp_path))).equals(mixed, check_metadata=True)


def test_mapped_files_share_their_bounds_however_many_widths_they_have(tmp_path):
    tables = [pa.table({"id": pa.array([bytes(width)] * 2000, BYTES)}) for width in range(40)]
    paths = [scratch.save(table, str(tmp_path)) for table in tables]
    loaded = [scratch.load(path) for path in paths * 3]
    assert loaded == tables * 3
    assert len({table["id"].chunk(0).buffers()[1].address for table in loaded}) == len(tables)


def test_without_a_folder_a_slice_is_coded_without_its_parent():
    coder, table = scratch.TableCoder(), pa.table({"n": np.arange(20_000)})
    assert len(encoded := coder.encode(table[7:9])) < 500
    assert coder.decode(encoded)["n"].to_pylist() == [7, 8]


def test_with_an_allowance_only_what_a_bundle_sends_beyond_it_is_saved(tmp_path):
    coder, table = scratch.TableCoder(str(tmp_path), 20_000), pa.table({"n": np.arange(1000)})
    for bundle in (1, 2):
        scratch.start_bundle()
        encoded = [coder.encode(each) for each in (table, table, table[:900], table[:5])]
        assert [len(each) > 8000 for each in encoded[:3]] == [True, True, False]
        assert [len(coder.decode(each)) for each in encoded] == [1000, 1000, 900, 5]
        assert len(os.listdir(tmp_path)) == bundle


@pytest.mark.parametrize(
    ("hint", "wrap"),
    [
        (pa.Table, lambda table: table),
        (tuple[int, pa.Table | None], lambda table: (1, table)),
        (tuple[int, dict[str, list[pa.Table]]], lambda table: (1, {"rows": [table]})),
    ],
)
def test_only_the_pipeline_that_was_given_a_folder_spills(hint, wrap, tmp_path):
    element = wrap(pa.table({"n": np.arange(20_000)}))
    given, other = (beam.Pipeline(LocalRunner()) | beam.Impulse() | FlatMapTo(hint, list) for _ in range(2))
    scratch.spill_tables(given.pipeline, str(tmp_path))
    for result, spills in ((other, False), (given, True)):
        coder = beam.coders.registry.get_coder(result.element_type)
        encoded = coder.encode(element)
        assert (len(encoded) < 300, len(os.listdir(tmp_path))) == (spills, spills)
        assert coder.decode(encoded) == element


def test_a_schema_asks_for_its_columns_and_allows_others():
    schema = pa.schema([("a", pa.int64()), ("b", pa.null())])
    assert checked(table := pa.table({"c": [1], "b": ["x"], "a": [1]}), schema) is table
    for wrong in ({"a": [1]}, {"a": [1.5], "b": [1]}):
        with pytest.raises(TypeError, match="must give the column"):
            checked(pa.table(wrong), schema)


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 1)), max_size=40), max_size=5), st.integers(16, 400)
)
def test_merging_gives_every_row_in_order(runs, limit):
    schema = pa.schema([("order", pa.uint64()), ("tie", pa.uint64())])
    tables = [
        pa.table(list(zip(*sorted(run, key=lambda row: row[0]), strict=True)), schema=schema) for run in runs if run
    ]
    merged = [tuple(row.values()) for table in in_order(tables, limit) for row in table.to_pylist()]
    assert merged == sorted(row for run in runs for row in run)


def test_equal_rows_are_merged_in_bounded_tables():
    same = pa.table({"order": np.full(1000, 5, np.uint64), "tie": np.zeros(1000, np.uint64)})
    assert max(map(len, in_order([same] * 50, 2 * same.nbytes))) == 2000


def test_a_hot_key_is_dealt_to_several_groups_that_each_have_its_lookup_row(tmp_path, monkeypatch):
    monkeypatch.setattr(salting, "ROW_BYTES", 200_000)
    keys = mix(np.arange(5000), 0)

    def rows(start):
        yield pa.table({"row": start + np.arange(10_000), "wanted": np.r_[keys, np.full(5000, keys[7])]})

    def note(group):
        wanted = [key for table in group[1]["rows"] for key in table["wanted"].to_pylist()]
        assert set(wanted) <= {key for table in group[1]["lookup"] for key in table["key"].to_pylist()}
        (tmp_path / f"group-{group[0]}").write_text(f"{len(wanted)} {Counter(wanted)[int(keys[7])]}")

    with beam.Pipeline(LocalRunner(1)) as pipeline:
        lookup = pipeline | beam.Impulse() | "lookup" >> FlatMapTables(lambda _: [pa.table({"key": keys})])
        wanting = pipeline | beam.Create(range(0, 200_000, 10_000)) | "rows" >> FlatMapTables(rows)
        load = salting.measure_load([lookup], wanting, ["wanted"])
        groups = {"lookup": lookup, "rows": wanting} | salting.CoGroupTables(
            Shuffling(1, str(tmp_path)), load, "wanted"
        )
        groups | beam.Map(note)
        scratch.spill_tables(pipeline, str(tmp_path))
    sizes, hot = np.array([path.read_text().split() for path in tmp_path.glob("group-*")], int).T
    assert (sizes.sum(), hot.sum()) == (200_000, 100_020)
    assert hot.max() < 35_000
    assert 20 <= len(list(tmp_path.glob("table-*"))) <= 41  # each table before and after sorting, and no slice


def test_the_engine_knows_nothing_of_the_domain():
    for path in (ROOT / "beam_pipeline/engine").glob("[!_]*.py"):
        code = "\n".join(line for line in path.read_text().lower().splitlines() if "import" not in line)
        assert not [word for word in ("pairs", "fold ", "folds", "items_", "id_1") if word in code], path
