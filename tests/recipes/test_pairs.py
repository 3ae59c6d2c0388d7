import contextlib
import gzip
import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

from beam_pipeline.engine import grouping, page_cache, salting
from beam_pipeline.job.job import Job
from beam_pipeline.reading import steps as read
from beam_pipeline.recipes import build as building
from beam_pipeline.writing import fetch, shards
from tests.support.making import dict_join, ids_of, random_pairs, unordered, videos, write_items, write_rows
from tests.support.running import digests, in_process_of_its_own, manifest, pairfold, raw_records, records

ITEMS, ROWS = videos(120), random_pairs(120, 900)
BY_ID = {item["id"][0].decode(): item for item in ITEMS}
SMALL_SHARDS = ["--shard-size", "400kB"]


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    return ["--items", write_items(folder / "items", ITEMS), "--labels", write_rows(folder / "labels", ROWS)]


@pytest.fixture(scope="module")
def built(given, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    pairfold("pairs", *given, *SMALL_SHARDS, "--output", folder)
    return folder


def build(tmp_path, *flags, status=0, **files):
    """Each of `files` is a flag and its rows or items."""
    for role, content in files.items():
        write = write_items if role.startswith("items") else write_rows
        flags += ("--" + role.replace("_", "-"), write(tmp_path / role, content))
    result = pairfold("pairs", *flags, "--output", tmp_path / "out", "--overwrite", status=status)
    return result.err if status else result.out


def test_each_pair_is_stored_once_and_validates_in_one_fold(built):
    expected, found = unordered(dict_join(BY_ID, BY_ID, ROWS)), manifest(built)
    assert unordered(records(built)) == expected
    assert unordered(record for fold in range(5) for record in records(built, fold, "val")) == expected
    assert sum(file["records"] for file in found["files"]) == len(ROWS)
    assert len(found["files"]) > 10 and all(file["records"] for file in found["files"])
    assert found["features"]["frames_2"] == {"type": "bytes", "min_length": 1, "max_length": 6}
    assert found["features"]["score_1"] == {"type": "float", "min_length": 0, "max_length": 1}


def test_a_glob_of_links_is_a_split(built):
    for split in ("train", "val"):
        paths = sorted(map(str, built.glob(f"folds/3/{split}-*.tfrecord")))
        assert list(tf.data.TFRecordDataset(paths).as_numpy_iterator()) == raw_records(built, 3, split)


def test_leakage_from_the_pipeline_equals_a_brute_force_count(tmp_path):
    rows = random_pairs(120, 130, seed=4)
    rows += [(b, a, 1) for a, b, _ in rows[:9]]
    extra, test = [*random_pairs(120, 20, seed=5), *rows[:15]], [*random_pairs(120, 20, seed=6), rows[0]]
    for by in ("hash", "first-id", "stratified", "item", "shuffle"):
        build(tmp_path, "--split-by", by, "--folds", 3, items=ITEMS, labels=rows, extra_labels=extra, test_labels=test)
        found = manifest(tmp_path / "out")
        trains, vals = (
            [ids_of(records(tmp_path / "out", fold, name)) for fold in range(3)] for name in ("train", "val")
        )
        cases = [(fold["leakage"], val, train) for fold, val, train in zip(found["folds"], vals, trains, strict=True)]
        for got, held, train in [*cases, (found["test_leakage"], [row[:2] for row in test], sum(trains, []))]:  # noqa: RUF017
            seen, same = {item for pair in train for item in pair}, set(map(frozenset, train))
            assert list(got.values())[:4] == [
                len(held),
                sum(a in seen or b in seen for a, b in held),
                sum(a in seen and b in seen for a, b in held),
                sum(frozenset(pair) in same for pair in held),
            ]
        if by == "item":
            assert all(fold["leakage"]["share_an_item"] == 0 for fold in found["folds"])
        else:
            rule = (lambda pair: pair[0]) if by == "first-id" else frozenset
            for train, val in zip(trains, vals, strict=True):  # an extra pair trains unless it would leak
                validated = {*map(rule, val), *map(frozenset, val)}
                assert {row[:2] for row in extra if not {rule(row[:2]), frozenset(row[:2])} & validated} <= set(train)


@pytest.mark.parametrize(("workers", "hash_seed"), [(1, "1"), (2, "2"), (3, "random")])
def test_bytes_do_not_depend_on_workers_or_pythons_hash_seed(given, built, tmp_path, workers, hash_seed):
    environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
    in_process_of_its_own("pairs", *given, *SMALL_SHARDS, "--workers", workers, "--output", tmp_path, env=environment)
    assert digests(tmp_path) == digests(built)
    assert manifest(tmp_path) == manifest(built)


def test_bytes_do_not_depend_on_row_order_or_on_how_items_are_filed(built, tmp_path):
    folder = tmp_path / "it [e]ms 文"
    folder.mkdir()
    for index, compression in enumerate(["", "GZIP", "ZLIB"]):
        write_items(folder / f"part-{index}", [dict(reversed(item.items())) for item in ITEMS[index::3]], compression)
    rows = random.Random(1).sample(ROWS, len(ROWS))
    more = ["--labels", write_rows(tmp_path / "more.csv", rows[500:], ",")]
    build(tmp_path, "--items", folder / "part-*", "--items", folder / "part-1", *more, *SMALL_SHARDS, labels=rows[:500])
    assert digests(tmp_path / "out") == digests(built)


@pytest.mark.parametrize("values", ["by offset", "carried", "by span"])
@pytest.mark.local_runner
def test_bytes_are_the_same_by_the_paths_that_large_jobs_take(given, built, tmp_path, monkeypatch, values):
    """Many spans, buckets, salts and pieces, in two levels; and each way by which values reach their shard."""
    monkeypatch.setattr(building, "_LARGE_INPUT", 0)
    monkeypatch.setattr(grouping, "ONE_LEVEL", 3)
    monkeypatch.setattr(salting, "LOOKUP_BYTES", 30_000)
    monkeypatch.setattr(salting, "ROW_BYTES", 20_000)
    monkeypatch.setattr(shards, "PIECE", 30_000)
    monkeypatch.setattr(read, "span_bytes", lambda job, inputs: inputs[0].file.size // 4)
    if values == "carried":
        monkeypatch.setattr(page_cache, "limit", lambda workers: 0)
    if values == "by span":
        monkeypatch.setattr(building, "_scratch", lambda folder: contextlib.nullcontext())
        monkeypatch.setattr(Job, "reads_by_offset", False)
        monkeypatch.setattr(fetch, "SPAN", 50_000)
        monkeypatch.setattr(fetch, "PACK", 12_000)
        monkeypatch.setattr(fetch, "SENT", 100_000)
    pairfold("pairs", *given, *SMALL_SHARDS, "--output", tmp_path)
    assert digests(tmp_path) == digests(built)
    assert manifest(tmp_path)["folds"] == manifest(built)["folds"]


def test_gzip_holds_the_same_bytes(given, built, tmp_path):
    pairfold("pairs", *given, *SMALL_SHARDS, "--compression", "gzip", "--output", tmp_path)
    for path in digests(built):
        assert gzip.decompress((tmp_path / f"{path}.gz").read_bytes()) == (built / path).read_bytes()
    assert pairfold("verify", tmp_path).out.startswith("ok: 900 records")


def test_adding_rows_moves_no_pair_to_another_fold(built, tmp_path):
    build(tmp_path, items=ITEMS, labels=random_pairs(120, 300, seed=9) + ROWS)
    for fold in range(5):
        assert set(raw_records(built, fold, "val")) < set(raw_records(tmp_path / "out", fold, "val"))


def test_tables_of_every_format_give_the_same_records(tmp_path):
    rows = [{"id": f"v{index}", "text": '字, "quoted"' * (index * 40 + 1), "year": 2000 + index} for index in range(9)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    quoted = [(row["id"], '"' + row["text"].replace('"', '""') + '"', row["year"]) for row in rows]
    write_rows(tmp_path / "a.csv", [("id", "text", "year"), *quoted], ",")
    items = {
        row["id"]: {"id": [row["id"].encode()], "text": [row["text"].encode()], "year": [row["year"]]} for row in rows
    }
    labels, found = random_pairs(9, 30), []
    for name in ("a.parquet", "a.jsonl", "a.csv"):
        build(tmp_path, "--items", tmp_path / name, "--item-types", "year:int", labels=labels)
        found.append(digests(tmp_path / "out"))
    assert found[0] == found[1] == found[2]
    assert unordered(records(tmp_path / "out")) == unordered(dict_join(items, items, labels))


def test_integer_ids_a_side_without_items_and_other_label_types(tmp_path):
    items = [{"key": 2**63 - 1 - index, "x": 0.5} for index in range(2)]
    labels = [("q1", 2**63 - 1, "same"), ("q2", 2**63 - 2, "other")]
    flags = ["--id-field-2", "key", "--label-type", "text", "--label-name", "kind", "--split-by", "none"]
    build(tmp_path, *flags, "--header", "no", items_2=items, labels=labels)
    expected = [{"id_1": [a.encode()], "key_2": [b], "x_2": [0.5], "kind": [kind.encode()]} for a, b, kind in labels]
    assert unordered(records(tmp_path / "out")) == unordered(expected)
    assert list(manifest(tmp_path / "out")["folds"][0]["splits"]) == ["train"]


def test_test_rows_keep_their_order_and_number_past_rejected_ones(tmp_path):
    test = [row[:2] for row in ROWS[:300]]
    test[4], test[9] = ("v1", "nobody"), ("v1", "")
    more = ["--test-labels", write_rows(tmp_path / "first", test[:200]), write_rows(tmp_path / "a-second", test[200:])]
    build(
        tmp_path,
        *more,
        "--max-rejected",
        2,
        "--label-type",
        "int",
        *SMALL_SHARDS,
        items=ITEMS,
        labels=[r[:2] for r in ROWS],
    )
    got = records(tmp_path / "out", 2, "test")
    assert [record["row"][0] for record in got] == [row for row in range(300) if row not in (4, 9)]
    assert ids_of(got) == [test[record["row"][0]] for record in got]
    assert not any("sim" in record for record in got)
    assert records(tmp_path / "out", 2, "val")[0]["sim"] == [1]


def test_copies_hold_what_parts_do(given, tmp_path):
    flags = ["pairs", *given, "--split-by", "item", "--folds", 2, "--test-labels", given[3]]
    pairfold(*flags, "--output", tmp_path / "parts")
    pairfold(*flags, "--layout", "copies", "--output", tmp_path / "copies")
    for split in ("train", "val", "mixed", "test"):
        assert sorted(raw_records(tmp_path / "copies", 1, split)) == sorted(raw_records(tmp_path / "parts", 1, split))
    assert pairfold("verify", tmp_path / "copies").out.startswith("ok")


def test_an_unknown_id_fails_the_run_or_is_listed(tmp_path):
    rows = [*ROWS[:20], ("v1", "v999", 0.5), *ROWS[20:30]]
    error = build(tmp_path, items=ITEMS, labels=rows, status=1)
    assert "1 of 31 label rows were rejected, and --max-rejected is 0" in error
    assert f"{tmp_path}/labels:21  no item has id v999" in error and "--max-rejected missing_item=1" in error
    assert not (tmp_path / "out").exists()
    build(tmp_path, "--max-rejected", "3%", items=ITEMS, labels=rows, status=1)
    build(tmp_path, "--max-rejected", "missing_item=1", items=ITEMS, labels=rows)
    listed = json.loads((tmp_path / "out/rejected.jsonl").read_text())
    assert listed.items() >= {"file": f"{tmp_path}/labels", "line": 21, "reason": "missing_item"}.items()
    assert listed["text"] == "v1\tv999\t0.5"
    counts = manifest(tmp_path / "out")["counts"]
    assert counts == {"read": 31, "written": 30, "rejected": 1, "filtered": 0, "generated": 0, "bad_items": 0}


def test_lines_are_right_when_files_are_read_in_spans(tmp_path, monkeypatch):
    monkeypatch.setattr(read, "span_bytes", lambda job, inputs: inputs[0].file.size // 3)
    items = [*ITEMS[:100], {"title": b"no id"}, *ITEMS[100:], {"id": 1.5}]
    rows = [*ROWS[:700], ("v1", "v2", "high"), ("v1",), *ROWS[700:], ("x", "v2", 1)]
    build(tmp_path, "--max-rejected", 5, items=items, labels=rows)
    listed = map(json.loads, (tmp_path / "out/rejected.jsonl").read_text().splitlines())
    assert [(row["line"], row["reason"]) for row in listed] == [
        (101, "bad_item"),
        (122, "bad_item"),
        (701, "bad_label"),
        (702, "bad_row"),
        (903, "missing_item"),
    ]
    assert manifest(tmp_path / "out")["counts"].items() >= {"read": 903, "rejected": 3, "bad_items": 2}.items()


@pytest.mark.parametrize("size", [5, 5000])
def test_different_items_with_one_id_are_refused_unless_one_is_chosen(tmp_path, size):
    one, other, same = ({"id": name, "x": value * size} for name, value in ((b"a", b"1"), (b"a", b"2"), (b"b", b"3")))
    files = [write_items(tmp_path / "2", [other, same]), write_items(tmp_path / "1", [same, one])]
    flags, labels = ["--items", *files, "--split-by", "none"], [("a", "b", 1), ("b", "b", 1)]
    error = build(tmp_path, *flags, labels=labels, status=1)
    assert "1 of 2" in error and "duplicate_item" in error and "--duplicate-items" in error
    for choice, value in (("first", b"1"), ("last", b"2")):
        build(tmp_path, *flags, "--duplicate-items", choice, labels=labels)
        assert sorted(record["x_1"][0] for record in records(tmp_path / "out")) == [value * size, b"3" * size]


@pytest.mark.parametrize(
    ("items", "labels", "flags", "status", "words"),
    [
        (ITEMS, [(f"x{n}", f"y{n}", 1) for n in range(9)], [], 1, ["'x0'", "'v0'", "--id-field", "--label-columns"]),
        (ITEMS, [("v1", f"d{n}", 1) for n in range(3)] + ROWS, [], 1, ["Only second ids", "--items-2"]),
        (ITEMS, [*ROWS, ("2.3452E+18", "v1", 1)], [], 1, ["2.3452E+18", "spreadsheet"]),
        (ITEMS, [*ROWS[:9], ("v1", "\x1b[31m", 1)], [], 1, ["\\x1b[31m"]),
        (ITEMS, ROWS, ["--id-field", "name"], 1, ["120 items", "no feature 'name'", "frames, id"]),
        (ITEMS, [], [], 1, ["no label rows"]),
        ([], ROWS, [], 1, ["900 of 900"]),
        (ITEMS, ROWS[:3], [], 1, ["--folds 5 is more than the 3 usable rows", "--split-by none"]),
        (ITEMS, ROWS[:3], ["--split-by", "stratified"], 1, ["--folds 5 is more than the 3 usable rows"]),
        (ITEMS, [*ROWS[:3], ("x", "y", 1)], ["--split-by", "item"], 1, ["missing_item"]),
        (ITEMS, [("v0", f"v{n}", 1) for n in range(50)], ["--split-by", "item"], 1, ["cannot make 5 folds"]),
        (ITEMS, ROWS, ["--split-by", "shuffle", "--fold-size", 300], 1, ["cannot fill 5 folds of 300"]),
        ([*ITEMS, {"id": b"z", "tags": 1.5}], ROWS, [], 1, ["'tags' is float in", "and int64 in"]),
        ([b"not an example"], ROWS, [], 1, ["is not a tf.Example"]),
        (ITEMS, ROWS, ["--label-name", "tags_1"], 2, ["--label-name tags_1"]),
        (ITEMS, ROWS, ["--item-types", "price:float"], 2, ["--item-types price:float fits no column"]),
        (ITEMS, ROWS, ["--folds", 1], 2, ["--split-by none"]),
        (ITEMS, ROWS, ["--folds", 0], 2, ["--folds 0"]),
        (ITEMS, ROWS, ["--split-by", "none", "--folds", 3], 2, ["Drop one"]),
        (ITEMS, ROWS, ["--fold-size", 3], 2, ["--split-by shuffle"]),
        (ITEMS, ROWS, ["--val-labels", "x", "--split-by", "item"], 2, ["--val-labels", "--split-by item"]),
        (ITEMS, ROWS, ["--id-field-2", "x"], 2, ["--items-2"]),
        (ITEMS, ROWS, ["--val-labels-header", "no"], 2, ["--val-labels, which is not given"]),
        (ITEMS, ROWS, ["--negatives", 1, "--label-type", "text"], 2, ["--negatives"]),
        (ITEMS, ROWS, ["--max-rejected", "some"], 2, ["0.5%"]),
        (ITEMS, ROWS, ["--shard-size", "big"], 2, ["256MB"]),
        (ITEMS, ROWS, ["--seed", -1], 2, ["--seed -1"]),
        (ITEMS, ROWS, ["--fold", 3], 2, ["--fold"]),
        (ITEMS, ROWS, ["--extra-labels", "nothing-*.tsv"], 1, ["no file matches nothing-*.tsv"]),
    ],
)
def test_a_mistake_gets_its_cause_and_no_dataset(tmp_path, items, labels, flags, status, words):
    error = build(tmp_path, *flags, items=items, labels=labels, status=status)
    assert all(word in error for word in words), error
    assert "Traceback" not in error and "while running" not in error and "\x1b" not in error
    assert not (tmp_path / "out").exists()


def test_too_many_pairs_for_one_worker_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("beam_pipeline.pairs.gathered.MAX_GATHERED", 100)
    assert "Use --split-by hash" in build(tmp_path, "--split-by", "item", items=ITEMS, labels=ROWS, status=1)
    assert "more than the 100" in pairfold("plan", "--labels", tmp_path / "labels", status=1).err


def test_an_empty_val_gets_a_warning(tmp_path):
    summary = build(tmp_path, "--split-by", "first-id", items=ITEMS, labels=[("v0", f"v{n}", 1) for n in range(9)])
    assert "warning: val is empty in fold" in summary and "warning: train is empty in fold" in summary


def test_the_summary_as_json(tmp_path):
    summary = json.loads(build(tmp_path, "--json", items=ITEMS, labels=ROWS))
    assert summary["counts"]["written"] == sum(fold["val"] for fold in summary["folds"]) == 900
