"""--item-table, --item-files and `pairfold items`, against a plain dict join and TensorFlow's parser."""

import json
import re

import numpy as np
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import beam_pipeline as pf
from beam_pipeline.engine import page_cache
from beam_pipeline.job.job import Job
from beam_pipeline.reading import steps as read
from beam_pipeline.runners import launch
from tests.support import stores
from tests.support.making import dict_join, random_pairs, unordered, videos, write_items, write_rows
from tests.support.running import digests, manifest, pairfold, records

SIZES = [0, 1, 11, 127, 128, 2047, 2048, 16384, 70_000]


def build(folder, *flags, status=0, recipe="pairs"):
    result = pairfold(recipe, *flags, "--output", folder / "out", "--overwrite", status=status)
    return result.err if status else folder / "out"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The folder, and the features of each source by id. Each added source lacks some ids and has others."""
    folder, rng = tmp_path_factory.mktemp("sources"), np.random.default_rng(0)
    own = {item["id"][0].decode(): item for item in videos(40)}
    prices = {f"v{n}": {"price": [n / 2]} for n in range(4, 45)}
    sounds = {f"v{n}": {"sound": [rng.bytes(int(rng.integers(4000)))], "a": [n]} for n in range(40)}
    images = {f"v{n}": {"image": [rng.bytes(SIZES[n % len(SIZES)])]} for n in range(1, 42)}
    write_items(folder / "items.tfrecord", own.values())
    write_rows(folder / "prices.tsv", [("price", "id"), *((each["price"][0], id_) for id_, each in prices.items())])
    write_items(folder / "sounds.tfrecord", [{"id": id_.encode(), **each} for id_, each in sounds.items()][::-1])
    (folder / "images").mkdir()
    for id_, each in images.items():
        (folder / f"images/{id_}.jpg").write_bytes(each["image"][0])
    write_rows(folder / "labels.tsv", random_pairs(40, 120))
    return folder, own, prices, sounds, images


def merged(own, *added):
    return {id_: item | {k: v for source in added for k, v in source.get(id_, {}).items()} for id_, item in own.items()}


def all_sources(folder):
    tables = ["--item-table", folder / "prices.tsv", "--item-table", folder / "sounds.tfrecord"]
    files = ["--item-files", f"image={folder}/images/*.jpg"]
    return ["--items", folder / "items.tfrecord", *tables, *files, "--item-types", "price:float"]


@pytest.mark.local_runner
def test_sources_are_merged_by_id_with_the_same_bytes_however_values_travel(data, tmp_path, monkeypatch):
    flags, items = [*all_sources(data[0]), "--labels", data[0] / "labels.tsv"], merged(*data[1:])
    out = build(tmp_path, *flags)
    assert unordered(records(out)) == unordered(dict_join(items, items, random_pairs(40, 120)))
    found, first = manifest(out), digests(out)
    shortest = {name: found["features"][f"{name}_2"]["min_length"] for name in ("id", "price", "sound", "image")}
    assert shortest == {"id": 1, "price": 0, "sound": 1, "image": 0}
    lacks = [re.search(r"(\S+) \S+ lacks (\d+) of (\d+) items", each) for each in found["warnings"]]
    assert [each.groups() for each in lacks if each] == [("--item-table", "4", "40"), ("--item-files", "1", "40")]

    monkeypatch.setattr(page_cache, "limit", lambda workers: 0)
    monkeypatch.setattr(launch, "LocalRunner", lambda *_: FnApiRunner())
    assert digests(build(tmp_path, *flags)) == first
    monkeypatch.setattr(Job, "reads_by_offset", False)
    assert digests(build(tmp_path, *flags)) == first


def test_files_in_a_store_are_read_once_by_a_local_run(data, tmp_path, monkeypatch):
    images = data[-1]
    monkeypatch.setattr(FileSystems, "_pipeline_options", None)  # an earlier test's flags
    with stores.s3() as store, stores.in_use(store):
        for id_, each in images.items():
            store.put(f"images/{id_}.jpg", each["image"][0])
        out = build(tmp_path, "--item-files", f"image={store.url}/images/*.jpg", recipe="items")
        assert store.bytes_served < 1.2 * sum(len(each["image"][0]) for each in images.values())
    assert records(out) == [{"id": [id_.encode()], **images[id_]} for id_ in sorted(images)]


def test_each_side_has_its_own_sources_and_files_need_no_table(data, tmp_path):
    folder, own, prices, _, images = data
    rows = [row for row in random_pairs(40, 60) if row[0] != "v0"]
    flags = ["--labels", write_rows(tmp_path / "l.tsv", rows), "--item-files", f"image={folder}/images"]
    flags += ["--items-2", folder / "items.tfrecord", "--item-table-2", folder / "prices.tsv"]
    out = build(tmp_path, *flags, "--item-files-2", f"cover={folder}/images/v1*", "--item-types", "price:float")
    first = {id_: {"id": [id_.encode()], **each} for id_, each in images.items()}
    covers = {id_: {"cover": each["image"]} for id_, each in images.items() if id_.startswith("v1")}
    assert unordered(records(out)) == unordered(dict_join(first, merged(own, prices, covers), rows))


def test_a_group_may_come_from_a_table_or_from_files(data, tmp_path):
    shops = {f"v{n}": f"shop{n % 8}" for n in range(40)}
    (tmp_path / "shops").mkdir()
    for id_, shop in shops.items():
        (tmp_path / f"shops/{id_}.txt").write_text(shop)
    table, found = write_rows(tmp_path / "shops.tsv", [("id", "shop"), *shops.items()]), []
    flags = ["--items", data[0] / "items.tfrecord", "--labels", data[0] / "labels.tsv", "--folds", 2]
    for source in (["--item-table", table], ["--item-files", f"shop={tmp_path}/shops"]):
        out = build(tmp_path, *flags, *source, "--split-by", "item", "--group-field", "shop")
        found.append(digests(out))
    train, val = ({each[f"shop_{n}"][0] for each in records(out, 0, name) for n in "12"} for name in ("train", "val"))
    assert train and val and not train & val
    assert found[0] == found[1]


@pytest.fixture
def small(tmp_path):
    items = write_rows(tmp_path / "i.tsv", [("id", "title"), ("a", "A"), ("b", "B"), ("c", "C")])
    labels = write_rows(tmp_path / "l.tsv", [("a", "b", 1), ("b", "c", 0)])
    return ["--items", items, "--labels", labels, "--split-by", "none"]


def test_a_feature_has_one_source_and_the_advice_settles_it(small, tmp_path):
    table = write_rows(tmp_path / "t.tsv", [("sku", "title", "colour"), ("a", "other", "red")])
    assert "--item-table-id-field" in build(tmp_path, *small, "--item-table", table, status=1)
    flags = [*small, "--item-table", table, "--item-table-id-field", "sku"]
    assert re.search("'title' is in both .* --item-table-columns", build(tmp_path, *flags, status=2))
    found = records(build(tmp_path, *flags, "--item-table-columns", "colour"))
    assert sorted((each["title_1"], each.get("colour_1")) for each in found) == [([b"A"], [b"red"]), ([b"B"], None)]
    assert "'title' is in both" in build(tmp_path, *small, "--item-files", f"title={table}", status=2)


def test_different_rows_or_files_for_one_id_are_refused_until_one_is_chosen(small, tmp_path):
    table = write_rows(tmp_path / "t.tsv", [("id", "colour"), ("b", "blue"), ("b", "blue"), ("z", "1"), ("z", "2")])
    (tmp_path / "f").mkdir()
    for name in ("a.jpg", "a.png", "c.jpg"):
        (tmp_path / "f" / name).write_text(name)
    flags = [*small, "--item-table", table, "--item-files", f"image={tmp_path}/f"]
    assert re.search(r"1 of 2 label rows.*different items have id a", build(tmp_path, *flags, status=1), re.DOTALL)
    found = records(build(tmp_path, *flags, "--duplicate-items", "last"))
    assert [(each["image_1"], each["colour_2"]) for each in found if each["sim"] == [1]] == [([b"a.png"], [b"blue"])]


def test_a_source_that_fits_no_item_is_an_error(small, tmp_path):
    (tmp_path / "a.small.jpg").write_text("x")
    message = build(tmp_path, *small, "--item-files", f"image={tmp_path}/*.jpg", status=1)
    assert re.search(r"fits no item.* like 'a.small'; the items' are like 'a', 'b', 'c'", message)
    flags = [*small, "--item-table", write_rows(tmp_path / "t.tsv", [("id", "sku", "n"), (1, "a", 7)])]
    assert re.search("fits no item.*--item-table-id-field", build(tmp_path, *flags, status=1))
    found = records(build(tmp_path, *flags, "--item-table-id-field", "sku", "--item-table-columns", "n"))
    assert [each["n_1"] for each in found if "n_1" in each] == [[b"7"]]


def test_two_tables_that_number_their_rows_alike_are_sent_to_items_2(tmp_path):
    tables = [write_rows(tmp_path / n, [("id", "title"), (0, f"{n}0"), (1, f"{n}1")]) for n in "ab"]
    flags = ["--labels", write_rows(tmp_path / "l.tsv", [(0, 1, 1)]), "--split-by", "none"]
    message = build(tmp_path, "--items", *tables, *flags, status=1)
    assert "--duplicate-items" not in message
    [record] = records(build(tmp_path, *re.search(r"--items \S+ --items-2 [^\s,]+", message)[0].split(), *flags))
    assert (record["title_1"], record["title_2"]) == ([b"a0"], [b"b1"])


@pytest.fixture
def voices(tmp_path):
    for name in ("s1/a/01.wav", "s1/b/02.wav", "s2/c/01.wav", "s2/c/03.wav"):
        (tmp_path / "wav" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "wav" / name).write_text(name)
    return ["--item-files", f"wav={tmp_path}/wav/*/*/*.wav"]


@pytest.mark.parametrize(
    ("ids", "with_table"),
    [
        (("s1/b/02.wav", "s2/c/03.wav"), False),
        (("s1/b/02", "s2/c/03"), True),
        (("02.wav", "03.wav"), False),
        (("{}/wav/s1/b/02.wav", "{}/wav/s2/c/03.wav"), True),
    ],
)
def test_files_are_named_by_path_or_with_their_extension(voices, tmp_path, ids, with_table):
    ids = [each.format(tmp_path) for each in ids]
    table = ["--items", write_rows(tmp_path / "i.tsv", [("id", "n"), *((each, 1) for each in ids)])] * with_table
    labels = write_rows(tmp_path / "l.tsv", [(*ids, 1)])
    [record] = records(build(tmp_path, *voices, *table, "--labels", labels, "--split-by", "none"))
    assert (record["wav_1"], record["wav_2"], record["id_1"]) == ([b"s1/b/02.wav"], [b"s2/c/03.wav"], [ids[0].encode()])


def test_a_stem_that_two_folders_have_names_neither_file(voices, tmp_path):
    labels = write_rows(tmp_path / "l.tsv", [("01", "02", 1)])
    message = build(tmp_path, *voices, "--labels", labels, "--split-by", "none", status=1)
    assert "s1/a/01.wav and s2/c/01.wav have one id" in message and "--duplicate-items" not in message
    found = records(build(tmp_path, *voices, recipe="items"))
    assert len(found) == 4 and all(each["id"] == each["wav"] for each in found)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--item-files", "photos/*.jpg"], "NAME=GLOB"),
        (["--item-files", "photos/size=2/*.jpg"], "NAME=GLOB"),
        (["--item-files", "a=x", "--item-files", "a=y"], "twice"),
        (["--item-table-2", "t.csv"], "use --item-table"),
        (["--item-table-id-field", "sku"], "not given"),
    ],
)
def test_wrong_calls(flags, message, small, tmp_path):
    assert message in build(tmp_path, *small, *flags, status=2)


def test_items_are_written_alone_in_input_order_however_the_files_are_cut(data, tmp_path, monkeypatch):
    flags = [*all_sources(data[0]), "--shard-size", "100KB"]
    first = digests(build(tmp_path, *flags, recipe="items"))
    monkeypatch.setattr(read, "span_bytes", lambda job, inputs: 9000)
    out = build(tmp_path, *flags, recipe="items")
    assert records(out, 0, "train") == list(merged(*data[1:]).values())
    assert digests(out) == first and len(first) > 3
    assert manifest(out)["id_features"] == ["id"]
    assert [record["id"].decode() for record in pf.batches(out, shuffle=False)] == list(data[1])
    for command in ("verify", "inspect"):
        pairfold(command, out)


def test_every_item_is_accounted_for(tmp_path):
    rows = [("id", "title"), *((f"i{n}", n) for n in range(200)), ("i0", 0), ("i1", "other"), ("", "no id")]
    flags = ["--items", write_rows(tmp_path / "i.tsv", rows)]
    assert "--duplicate-items" in build(tmp_path, *flags, recipe="items", status=1)
    out = build(tmp_path, *flags, "--max-rejected", 3, recipe="items")
    expected = {"read": 202, "written": 199, "rejected": 2, "filtered": 1, "generated": 0, "bad_items": 1}
    assert manifest(out)["counts"] == expected
    rejected = (out / manifest(out)["side_files"]["rejected.jsonl"]["path"]).read_text().splitlines()
    assert [json.loads(line)["line"] for line in rejected] == [3, 203, 204]

    flags += ["--max-rejected", 1, "--duplicate-items", "first", "--sample", "50%", "--folds", 2]
    out = build(tmp_path, *flags, recipe="items")
    one, other = records(out, 0, "val"), records(out, 1, "val")
    assert one and other == records(out, 0, "train") and 75 < len(one + other) < 125
    assert all(record["id"] == [b"i" + record["title"][0]] for record in one + other)
