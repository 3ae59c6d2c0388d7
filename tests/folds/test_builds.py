"""Every split through the command, recounted from the written records with TensorFlow's parser and plain sets."""

import gzip
import json
import random
import re
from collections import Counter
from datetime import date, timedelta

import apache_beam as beam
import numpy as np
import pytest
import tensorflow as tf
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import beam_pipeline as pf
from tests.support.making import example, write_rows
from tests.support.running import digests, in_process_of_its_own, manifest, pairfold
from tests.support.shared import shared


def make_rows():
    """Different pairs, mostly within clusters of ten items, each with a label, a user, a day and a fold."""
    rng, pairs = random.Random(0), {}
    while len(pairs) < 600:
        one = rng.randrange(300)
        other = one // 10 * 10 + rng.randrange(10) if rng.random() < 0.93 else rng.randrange(300)
        if one != other:
            pairs.setdefault(frozenset((one, other)), (f"i{one}", f"i{other}"))
    days = [date(2023, 1, 1) + timedelta(day) for day in rng.sample(range(600), 600)]
    return [
        (*pair, rng.randrange(2), f"u{int(rng.random() ** 2 * 40)}", f"{day:%d/%m/%Y}", rng.choice(["1", "2", "10"]))
        for pair, day in zip(pairs.values(), days, strict=True)
    ]


HEAD, ROWS = ("a", "b", "label", "user", "day", "fold"), make_rows()
BY_PAIR = {row[:2]: row for row in ROWS}
# Some items are copies of one in another shop, and some have no shop.
ITEMS = {f"i{n}": (f"t{n % 160 if n % 40 == 0 else n}", f"s{n // 20}" if n % 40 else "") for n in range(320)}
COLUMNS = ["--label-columns", "a,b,label"]
SPLITS = {
    "hash": [],
    "first-id": [],
    "stratified": [],
    "shuffle": [],
    "item": [],
    "group": ["--group-column", "user"],
    "time": ["--time-column", "day"],
    "column": ["--fold-column", "6"],
}


class Project:
    def __init__(self, folder):
        self.folder = folder
        rows = [("id", "title", "shop"), *((name, *values) for name, values in ITEMS.items())]
        self.items = ["--items", write_rows(folder / "items.csv", rows, ","), *COLUMNS]

    def labels(self, rows=ROWS, name="labels"):
        return [f"--{name}", write_rows(self.folder / f"{name}.csv", [HEAD, *rows], ",")]

    def build(self, *flags, rows=ROWS, name="out", status=0):
        self.result = pairfold(
            "pairs", *self.items, *self.labels(rows), *flags, "--output", self.folder / name, status=status
        )
        return self.folder / name

    def plan(self, *flags, rows=ROWS):
        return json.loads(pairfold("plan", *self.items, *self.labels(rows), *flags, "--json").out)["splits"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def split_flags(by):
    return ["--split-by", by, *SPLITS[by]]


def pairs_in(out):
    """For each fold, the pairs of each split."""
    found = manifest(out)
    of_file = {file["path"]: list(pairs_in_file(out / file["path"])) for file in found["files"]}
    return [
        {name: [pair for path in paths for pair in of_file[path]] for name, paths in fold["splits"].items()}
        for fold in found["folds"]
    ]


def pairs_in_file(path):
    data, at = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes(), 0
    while at < len(data):
        size = int.from_bytes(data[at : at + 8], "little")
        features = tf.train.Example.FromString(data[at + 12 : at + 12 + size]).features.feature
        yield tuple(features[name].bytes_list.value[0].decode() for name in ("id_1", "id_2"))
        at += size + 16


def items_of(pairs):
    return {item for pair in pairs for item in pair}


def recount(held, train, groups=False):
    seen, same = items_of(train), set(map(frozenset, train))
    copies, shops = Counter(ITEMS[item] for item in seen), {ITEMS[item][1] or item for item in seen}
    found = {
        "share_an_item": sum(a in seen or b in seen for a, b in held),
        "share_both_items": sum(a in seen and b in seen for a, b in held),
        "share_first": sum(a in seen for a, _ in held),
        "share_second": sum(b in seen for _, b in held),
        "same_pair": sum(frozenset(pair) in same for pair in held),
        "share_content": sum(any(copies[ITEMS[item]] > (item in seen) for item in pair) for pair in held),
        "share_a_group": sum(any((ITEMS[item][1] or item) in shops for item in pair) for pair in held),
    }
    return {name: count for name, count in found.items() if groups or name != "share_a_group"}


def checked(out, plan=None):
    """The pairs of each fold and split, once the manifest's leakage, and the plan, are found to agree with them."""
    found, folds = manifest(out), pairs_in(out)
    groups = "group_field" in found["settings"]
    for fold, entry in zip(folds, found["folds"], strict=True):
        assert entry["leakage"] == {"val": len(fold["val"]), **recount(fold["val"], fold["train"], groups)}
        assert sum(map(len, fold.values())) == found["counts"]["written"] + found["counts"]["generated"]
    if test := folds[0].get("test"):
        trained = [pair for fold in folds for pair in fold["train"]]
        assert found["test_leakage"] == {"test": len(test), **recount(test, trained, groups)}
    if plan:
        assert [each["leakage"] for each in plan[0]["folds"]] == [each["leakage"] for each in found["folds"]]
        assert [{name: each[name] for name in folds[0]} for each in plan[0]["folds"]] == [
            {name: len(pairs) for name, pairs in fold.items()} for fold in folds
        ]
        assert plan[0]["test_leakage"] == found["test_leakage"]
    return folds


def built_as_planned(project, *flags, **more):
    plan = project.plan(*flags, rows=more.get("rows", ROWS))
    return checked(project.build(*flags, **more), plan)


def test_group_has_the_sizes_of_group_k_fold(project):
    folds = built_as_planned(project, *split_flags("group"))
    users = [row[3] for row in ROWS]
    assert sorted(len(fold["val"]) for fold in folds) == sorted(
        len(v) for _, v in GroupKFold(5).split(users, groups=users)
    )
    assert all(not {BY_PAIR[p][3] for p in fold["val"]} & {BY_PAIR[p][3] for p in fold["train"]} for fold in folds)


def test_time_equals_time_series_split(project):
    flags = [*split_flags("time"), "--folds", 4, "--time-gap", "9d"]
    folds = checked(project.build(*flags), project.plan(*flags))
    assert "Val starts at: 2023-05-01, 2023-08-29" in project.result.out
    in_order = [row[:2] for row in sorted(ROWS, key=lambda row: row[4].split("/")[::-1])]
    for fold, (train, val) in zip(folds, TimeSeriesSplit(4, gap=9).split(in_order), strict=True):
        assert (set(fold["train"]), set(fold["val"])) == ({in_order[at] for at in train}, {in_order[at] for at in val})


def test_column_gives_the_users_folds_and_measures_them(project):
    rows = [*ROWS, (*ROWS[0][1::-1], *ROWS[0][2:5], "test"), (*ROWS[1][:5], "2" if ROWS[1][5] == "1" else "1")]
    out = project.build(*split_flags("column"), "--layout", "copies", rows=rows)
    for fold, value in zip(
        checked(out, project.plan(*split_flags("column"), rows=rows)), ["1", "2", "10"], strict=True
    ):
        assert sorted(fold["val"]) == sorted(row[:2] for row in rows if row[5] == value)
    assert manifest(out)["settings"]["fold_values"] == ["1", "2", "10"]
    assert "warning: 2 pairs of val are in train too" in project.result.out
    assert "warning: 1 pair of test is in train too" in project.result.out


def test_the_words_of_a_published_split_and_its_files_give_the_same_audit(project):
    rows = [(*row[:5], {"1": "train", "2": "dev", "10": "test"}[row[5]]) for row in ROWS]
    built_as_planned(project, *split_flags("column"), rows=rows)
    train, val, test = ([row for row in rows if row[5] == word] for word in ("train", "dev", "test"))
    of_files = project.plan(*project.labels(val, "val-labels"), *project.labels(test, "test-labels"), rows=train)[0]
    assert of_files["test_leakage"] == manifest(project.folder / "out")["test_leakage"]
    assert of_files["folds"][0]["leakage"] == manifest(project.folder / "out")["folds"][0]["leakage"]
    assert len(list(pf.batches(project.folder / "out", 0, "test"))) == len(test)


def test_shops_and_copies_stay_on_one_side_and_so_do_negatives(project):
    plain = checked(project.build("--split-by", "item", "--folds", 3, name="plain"))
    assert any(recount(fold["val"], fold["train"])["share_content"] for fold in plain)
    assert "--group-by-content" in project.result.out
    flags = ["--split-by", "item", "--folds", 3, "--group-field", "shop", "--group-by-content"]
    drawn = checked(project.build(*flags, "--negatives", 3, name="drawn"))
    for fold in [*built_as_planned(project, *flags), *drawn]:
        assert fold["val"] and not any(recount(fold["val"], fold["train"], groups=True).values())
    project.build(*flags[:4], "--group-field", "shop_1", name="wrong", status=1)
    assert "no item of the pairs has a value in --group-field shop_1" in project.result.err


def guarded(by, pair, row):
    """What the split keeps out of training."""
    return {"first-id": {pair[0]}, "item": set(pair), "group": {row[3]}}.get(by, {frozenset(pair)})


@pytest.mark.parametrize("by", ["hash", "item", "group", "time"])
def test_ratios_with_extra_labels_and_negatives_keep_the_rule(project, by):
    extra = [(*row[1::-1], 7, *row[3:]) for row in ROWS[:150]]
    flags = [*split_flags(by), "--ratios", "60,20,20", *project.labels(extra, "extra-labels")]
    (fold,), with_negatives = built_as_planned(project, *flags), project.build(*flags, "--negatives", 1, name="drawn")
    rows = BY_PAIR | {row[:2]: row for row in extra}
    if by == "time":
        days = [[rows[pair][4].split("/")[::-1] for pair in fold[name]] for name in ("train", "val", "test")]
        assert max(days[0]) < min(days[1]) <= max(days[1]) < min(days[2])
    else:
        keys = [{key for p in fold[name] for key in guarded(by, p, rows[p])} for name in ("train", "val", "test")]
        assert not (keys[0] & keys[1] or keys[0] & keys[2] or keys[1] & keys[2])
    assert 50 < len(set(fold["train"]) - set(BY_PAIR)) < 150
    assert not set(fold["val"] + fold["test"]) - set(BY_PAIR)

    (drawn,) = checked(with_negatives)
    assert all(len(drawn[name]) > 1.2 * len(fold[name]) for name in ("val", "test"))
    if by in ("hash", "item"):
        keys = [{key for p in drawn[name] for key in guarded(by, p, ROWS[0])} for name in ("train", "val", "test")]
        assert not (keys[0] & keys[1] or keys[0] & keys[2] or keys[1] & keys[2])
    else:
        assert all(set(fold[name]) <= set(drawn[name]) for name in fold)


def test_extra_labels_put_no_validation_query_into_training(project):
    extra = [(row[0], "i319", 1, *row[3:]) for row in ROWS[:99]] + [("i318", "i319", 1, "", "", "")]
    folds = built_as_planned(project, "--split-by", "first-id", *project.labels(extra, "extra-labels"))
    for fold in folds:
        queries = {first for first, _ in fold["val"]}
        assert not queries & {first for first, _ in fold["train"]}
        assert sorted(fold["mixed"]) == sorted(row[:2] for row in extra if row[0] in queries)


@pytest.mark.parametrize(
    ("by", "more"),
    [
        ("hash", []),
        ("stratified", []),
        ("shuffle", ["--folds", 7, "--layout", "copies", "--compression", "gzip"]),
        ("item", ["--folds", 3]),
        ("item", ["--ratios", "60,20,20", "--group-field", "shop"]),
        ("group", []),
        ("time", []),
    ],
)
def test_kept_folds_stay_when_rows_come_and_go(project, by, more):
    before = pairs_in(project.build(*split_flags(by), *more, rows=ROWS[:400]))
    rows, flags = ROWS[20:][::-1], ["--keep-folds", project.folder / "out", "--seed", 7]
    plan = project.plan(*flags, rows=rows)
    after = checked(project.build(*flags, "--overwrite", rows=rows), plan)
    assert not manifest(project.folder / "out")["warnings"] or by == "item"
    gone = {row[:2] for row in ROWS[:20]}
    for old, new in zip(before, after, strict=True):
        assert all(set(pairs) - gone <= set(new[name]) for name, pairs in old.items())
        assert len(new["val"]) > len(set(old["val"]) - gone)
        if by in ("item", "group"):
            train, val = ({key for p in new[name] for key in guarded(by, p, BY_PAIR[p])} for name in ("train", "val"))
            assert not train & val
    if by in ("stratified", "shuffle"):
        assert np.ptp([len(fold["val"]) for fold in after]) <= 6


def test_keeping_folds_refuses_another_split_and_warns_of_a_changed_group(project):
    out = project.build(*split_flags("group"))
    project.build("--keep-folds", out, "--folds", 3, name="new", status=2)
    assert "was built with --folds 5" in project.result.err and "Drop --folds" in project.result.err
    first, second = (BY_PAIR[fold["val"][0]] for fold in pairs_in(out)[:2])
    rows = [(*row[:3], second[3], *row[4:]) if row == first else row for row in ROWS]
    project.build("--keep-folds", out, rows=rows, name="new")
    assert "warning: 1 of the earlier pairs moved" in project.result.out


def test_the_contest_grows_without_moving_or_leaking(tmp_path):
    lines = shared("qq2021/label.tsv").read_text().splitlines()
    ids = write_rows(
        tmp_path / "ids.csv", [("id", "n"), *((i, i) for i in {i for x in lines for i in x.split()[:2]})], ","
    )
    common = ["pairs", "--items", ids, "--workers", 1, "--labels"]
    old = write_rows(tmp_path / "old.tsv", [[line] for line in lines[:-680]])
    pairfold(*common, old, "--split-by", "item", "--ratios", "80,10,10", "--output", tmp_path / "old")
    pairfold(*common, shared("qq2021/label.tsv"), "--keep-folds", tmp_path / "old", "--output", tmp_path / "new")
    (before,), (after,) = pairs_in(tmp_path / "old"), pairs_in(tmp_path / "new")
    assert all(set(before[name]) <= set(after[name]) for name in before)
    train, val, test = (items_of(after[name]) for name in ("train", "val", "test"))
    assert not (train & val or train & test or val & test)
    sizes = np.array([len(after[name]) for name in ("train", "val", "test")])
    assert sizes.sum() >= 0.88 * len(lines)
    assert sizes / sizes.sum() == pytest.approx([0.8, 0.1, 0.1], abs=0.02)


def test_the_advice_on_dates_works_and_bad_times_are_rejected_by_line(project):
    rows = [(*row[:4], f"{1 + at % 12:02}/{1 + at // 12:02}/2024", row[5]) for at, row in enumerate(ROWS[:100])]
    rows[40] = (*rows[40][:4], "soon", "1")
    project.build(*split_flags("time"), "--max-rejected", 1, rows=rows, status=1)
    advice = re.findall(r"--date-order \w+", project.result.err)[0].split()
    project.build(*split_flags("time"), *advice, rows=rows, status=1)
    assert re.search(r"bad_time +1 .*labels.csv:42 +the time 'soon' is not a date", project.result.err)
    out = project.build(*split_flags("time"), *advice, "--max-rejected", 1, "--negatives", 1, rows=rows)
    assert (manifest(out)["counts"]["written"], manifest(out)["rejected"]) == (99, {"bad_time": 1})


@pytest.mark.parametrize("by", ["column", "item"])
def test_ones_own_pipeline_writes_the_commands_bytes(project, by):
    setting = by == "column"
    step = pf.AssignFolds(
        split_by=by,
        **({"fold_column": "fold"} if setting else {"group_field": "shop", "ratios": (70, 30)}),
    )
    command = project.build(*split_flags(by), *([] if setting else ["--group-field", "shop", "--ratios", "70,30"]))
    examples = [
        example(id=name.encode(), title=title.encode(), shop=shop.encode()) for name, (title, shop) in ITEMS.items()
    ]
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        inputs = {
            "items": pipeline | "items" >> beam.Create([each.SerializeToString() for each in examples]),
            "labels": pipeline | "labels" >> beam.Create(ROWS),
        }
        (
            (inputs | pf.JoinPairs(columns=HEAD[3:])).pairs
            | beam.Map(lambda table: table)
            | step
            | pf.WriteDataset(project.folder / "own")
        )
    assert digests(project.folder / "own") == digests(command)
    assert manifest(project.folder / "own")["folds"] == manifest(command)["folds"]


def test_several_workers_write_the_same_bytes(project):
    flags = [*split_flags("time"), *project.labels(ROWS[:50], "extra-labels")]
    out = project.build(*flags)
    files = [write_rows(project.folder / f"{at}.csv", [HEAD, *ROWS[at::3]], ",") for at in range(3)]
    in_process_of_its_own(
        "pairs", *project.items, "--labels", *files, *flags, "--workers", 2, "--output", project.folder / "two"
    )
    assert digests(project.folder / "two") == digests(out)


def test_plan_shows_the_splits_whose_column_is_named_and_estimates_item_when_large(project, monkeypatch):
    monkeypatch.setattr("beam_pipeline.folds.compare.ITEM_ESTIMATED_ABOVE", 100)
    flags = [*project.labels(), *COLUMNS, *SPLITS["group"], *SPLITS["time"], "--ratios", "80,10,10"]
    lines = pairfold("plan", *flags).out.splitlines()
    assert [line.split()[0] for line in lines[3:11]] == [
        *["hash", "stratified", "first-id", "item", "shuffle", "none", "group", "time"]
    ]
    assert "%" in lines[6] and any("from one quick try" in line for line in lines)
    assert "needs the items" in pairfold("plan", *flags, "--group-field", "shop", status=2).err


def test_ratios_in_a_text_recipe(tmp_path):
    rows = write_rows(tmp_path / "rows.tsv", [(f"a {n}", f"b {n}", n % 2) for n in range(1000)])
    pairfold("sequences", "--input", rows, "--sequences", 2, "--ratios", "70,20,10", "--output", tmp_path / "out")
    sizes = [len(list(pf.batches(tmp_path / "out", 0, name))) for name in ("train", "val", "test")]
    assert sum(sizes) == 1000 and sizes == pytest.approx([700, 200, 100], abs=40)
