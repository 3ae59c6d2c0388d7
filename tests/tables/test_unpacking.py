"""Small columnar files that stand for a great deal. The limits are lowered, so that the files are quick to write."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_pipeline import storage
from beam_pipeline.errors import DataError
from beam_pipeline.tables import columnar, parquet, unpacking
from beam_pipeline.tables.items import read_items
from tests.tables.reading import items, labels, surveyed_items

LIMIT, VALUES = 1 << 20, 1 << 17
NOISE = np.random.default_rng(0).bytes


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    for name, value in {"ANY_SIZE": LIMIT, "MAX_RECORD": LIMIT, "MAX_VALUES": VALUES}.items():
        monkeypatch.setattr(unpacking, name, value)
    monkeypatch.setattr(parquet, "_AT_WORST", LIMIT // 4)


@pytest.fixture
def never_unpacked(monkeypatch):
    monkeypatch.setattr(columnar, "_gathered", lambda pieces: [pytest.fail("it was unpacked") for _ in pieces])


def write(folder, form, table, **options):
    path = folder / "input"
    if form == "parquet":
        pq.write_table(table, path, **{"compression": "zstd", "store_schema": False} | options)
    else:
        new = pa.ipc.new_file if form == "arrow" else pa.ipc.new_stream
        with new(path, table.schema, options=pa.ipc.IpcWriteOptions(**{"compression": "zstd"} | options)) as sink:
            sink.write_table(table)
    return path


def zeros(*lengths):
    return pa.LargeListArray.from_arrays(np.cumsum([0, *lengths]), np.zeros(sum(lengths), np.float32))


def repeated(value, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), [value])


@pytest.mark.parametrize("form", ["parquet", "arrow", "stream"])
@pytest.mark.parametrize("cell", [zeros(2 * LIMIT), pa.array(["x" * 4 * LIMIT]), repeated("x" * 4 * LIMIT, 1)])
def test_one_huge_cell_is_refused_before_it_is_unpacked(tmp_path, form, cell, never_unpacked):
    with pytest.raises(DataError, match="limit"):
        items(write(tmp_path, form, pa.table({"id": ["a"], "x": cell})))


@pytest.mark.parametrize("options", [{}, {"data_page_version": "2.0"}, {"compression": "lz4"}, {"compression": "none"}])
def test_a_huge_cell_cannot_hide_among_ordinary_rows(tmp_path, options, never_unpacked):
    table = pa.table({"id": [NOISE(20).hex() for _ in range(2001)], "x": zeros(*[3] * 1000, LIMIT, *[3] * 1000)})
    with pytest.raises(DataError, match="a cell of 'x' has over"):
        items(write(tmp_path, "parquet", table, **options))


def test_many_rows_of_masks_are_no_huge_cell(tmp_path):
    table = pa.table({"id": [NOISE(20).hex() for _ in range(2000)], "x": zeros(*[512] * 2000)})
    assert {len(item["x"]) for item in items(write(tmp_path, "parquet", table)).clean} == {512}


@pytest.mark.parametrize("form", ["parquet", "arrow", "stream"])
def test_a_repeated_value_counts_each_time_and_the_advice_works(tmp_path, form):
    table = pa.table({"id": ["a"] * 100, "x": repeated("x" * 100_000, 100)})
    path = write(tmp_path, form, table)
    for read in (items, labels):
        with pytest.raises(DataError, match=r"500 times its size.*(use_dictionary=False|no dictionaries)"):
            read(path)
    assert len(items(path, columns=("id",)).clean) == 100
    options = {"use_dictionary": False, "compression": "none"} if form == "parquet" else {"compression": None}
    path = write(tmp_path, form, table.set_column(1, "x", table["x"].cast(pa.string())), **options)
    assert [item["x"] for item in items(path).clean] == [["x" * 100_000]] * 100


@pytest.mark.parametrize("form", ["parquet", "arrow"])
def test_a_list_that_repeats_a_value_is_measured_in_its_dictionary(tmp_path, form):
    cell = pa.ListArray.from_arrays([0, 1000], repeated(NOISE(50_000), 1000))
    with pytest.raises(DataError, match=r"a row has 50,0\d\d,\d+ bytes"):
        items(write(tmp_path, form, pa.table({"id": ["a"], "x": cell})))


@pytest.mark.parametrize("form", ["parquet", "arrow"])
def test_a_large_value_that_many_rows_share_comes_in_small_batches(tmp_path, form, monkeypatch):
    pieces, gathered = [], columnar._gathered
    monkeypatch.setattr(columnar, "_gathered", lambda all_: gathered(pieces.append(p.nbytes) or p for p in all_))
    source = surveyed_items(write(tmp_path, form, pa.table({"id": ["a"] * 150, "x": repeated(NOISE(200_000), 150)})))
    blocks = [rows.block for rows in read_items(source, *source.spans, source.types)]
    assert sum(map(len, blocks)) == 150
    assert max(pieces) < LIMIT and max(len(block.data) for block in blocks) < 9 << 20


@pytest.mark.parametrize(("lengths", "most"), [([100] * 2000, 2000), ([1] * 1499 + [400] * 501, 256)])
def test_vectors_are_read_in_longer_steps_than_uneven_lists(tmp_path, lengths, most):
    values = np.random.default_rng(0).random(sum(lengths), np.float32)
    path = write(tmp_path, "parquet", pa.table({"x": pa.LargeListArray.from_arrays(np.cumsum([0, *lengths]), values)}))
    assert max(map(len, parquet.read_groups(storage.stat(str(path)), range(1), ["x"], values.nbytes))) == most


def test_text_as_polars_writes_it(tmp_path):
    texts = pa.array(["x" * 50, None, "y"], pa.string_view())
    table = pa.table({"id": ["a", "", "c"], "t": texts, "k": pa.DictionaryArray.from_arrays([2, 2, 0], texts)})
    found = items(write(tmp_path, "arrow", table))
    assert found.rows == [{"id": ["a"], "t": ["x" * 50], "k": ["y"]}, {"id": ["c"], "t": ["y"], "k": ["x" * 50]}]


@pytest.mark.parametrize("shape", [(1, LIMIT // 2), (300, 50_000)])
def test_npz(tmp_path, shape):
    arrays = {"id": np.arange(shape[0]), "x": np.zeros(shape, np.uint8)}
    np.savez_compressed(path := tmp_path / "input.npz", **arrays)
    with pytest.raises(DataError, match="a cell of 'x'" if shape[0] == 1 else "numpy.savez, which does not"):
        items(path)
    if shape[0] > 1:
        np.savez(path, **arrays)
        assert len(items(path, columns=("id",)).clean) == shape[0]
