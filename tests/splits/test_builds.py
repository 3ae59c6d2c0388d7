"""Every split through the command, recounted from the written records with TensorFlow's parser and plain sets."""

import gzip
import json
import random
import re
from collections import Counter
from datetime import date, timedelta

import apache_beam as beam
import pytest
import tensorflow as tf
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import beam_pipeline as pf
from tests.support.making import example, write_rows
from tests.support.running import manifest, pairfold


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
SPLITS = {"group": ["--group-column", "user"], "time": ["--time-column", "day"], "column": ["--fold-column", "6"]}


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


def day_of(row):
    return row[4].split("/")[::-1]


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


def built_as_planned(project, *flags, rows=ROWS, name="out", building=()):
    plan = project.plan(*flags, rows=rows)
    return checked(project.build(*flags, *building, rows=rows, name=name), plan)


def grown(project, before, rows):
    """The folds once the dataset is built again from other rows, in which no pair of `before` may have moved."""
    flags = ["--keep-folds", project.folder / "out", "--seed", 7]
    after, left = built_as_planned(project, *flags, rows=rows, building=["--overwrite"]), {row[:2] for row in rows}
    for old, new in zip(before, after, strict=True):
        assert all(set(pairs) & left <= set(new[name]) for name, pairs in old.items())
        assert set(new["val"]) - set(old["val"])
    return after


def test_group_has_the_sizes_of_group_k_fold_and_keeps_its_folds(project):
    folds, users = built_as_planned(project, *split_flags("group"), rows=ROWS[:400]), [row[3] for row in ROWS[:400]]
    expected = [len(val) for _, val in GroupKFold(5).split(users, groups=users)]
    assert sorted(len(fold["val"]) for fold in folds) == sorted(expected)
    for fold in [*folds, *grown(project, folds, ROWS[:20:-1])]:
        assert not {BY_PAIR[pair][3] for pair in fold["val"]} & {BY_PAIR[pair][3] for pair in fold["train"]}

    kept = ["plan", *project.items, *project.labels(), "--keep-folds", project.folder / "out"]
    assert re.search("was built with --folds 5.*Drop --folds", pairfold(*kept, "--folds", 3, status=2).err)
    assert "in 5 folds" in pairfold(*kept).out


def test_time_equals_time_series_split_and_keeps_its_cuts(project):
    folds = built_as_planned(project, *split_flags("time"), "--folds", 4, "--time-gap", "9d")
    assert "Val starts at: 2023-05-01, 2023-08-29" in project.result.out
    in_order = [row[:2] for row in sorted(ROWS, key=day_of)]
    for fold, (train, val) in zip(folds, TimeSeriesSplit(4, gap=9).split(in_order), strict=True):
        assert (set(fold["train"]), set(fold["val"])) == ({in_order[at] for at in train}, {in_order[at] for at in val})

    later = [(*row[:4], "01/02/2030", row[5]) for row in ROWS[:50]]
    (plan,) = project.plan("--keep-folds", project.folder / "out", rows=ROWS + later)
    assert [fold["val"] for fold in plan["folds"]] == [120, 120, 120, 170]


def test_column_gives_the_users_folds_and_measures_them(project):
    rows = [*ROWS, (*ROWS[0][1::-1], *ROWS[0][2:5], "test"), (*ROWS[1][:5], "2" if ROWS[1][5] == "1" else "1")]
    folds = built_as_planned(project, *split_flags("column"), rows=rows, building=["--layout", "copies"])
    for fold, value in zip(folds, ["1", "2", "10"], strict=True):
        assert sorted(fold["val"]) == sorted(row[:2] for row in rows if row[5] == value)
    assert manifest(project.folder / "out")["settings"]["fold_values"] == ["1", "2", "10"]
    assert "warning: 2 pairs of val are in train too" in project.result.out
    assert "warning: 1 pair of test is in train too" in project.result.out


def test_plan_audits_a_published_split_by_its_words_or_its_files(project):
    rows = [(*row[:5], {"1": "train", "2": "dev", "10": "test"}[row[5]]) for row in ROWS]
    train, val, test = ([row for row in rows if row[5] == word] for word in ("train", "dev", "test"))
    files = [*project.labels(val, "val-labels"), *project.labels(test, "test-labels")]
    for (plan,) in (project.plan(*split_flags("column"), rows=rows), project.plan(*files, rows=train)):
        for figures, name, held in ((plan["folds"][0]["leakage"], "val", val), (plan["test_leakage"], "test", test)):
            assert figures == {name: len(held), **recount([row[:2] for row in held], [row[:2] for row in train])}


def test_shops_and_copies_stay_on_one_side_with_negatives_and_new_rows(project):
    flags = ["--split-by", "item", "--folds", 3, "--group-field", "shop"]
    assert any(fold["leakage"]["share_content"] for fold in project.plan(*flags, "--no-group-by-content")[0]["folds"])
    drawn = checked(project.build(*flags, "--negatives", 2, rows=ROWS[:300]))
    for fold in [*drawn, *grown(project, [{"val": set(fold["val"]) & set(BY_PAIR)} for fold in drawn], ROWS)]:
        assert fold["val"] and not any(recount(fold["val"], fold["train"], groups=True).values())
    wrong = pairfold("plan", *project.items, *project.labels(), *flags[:-1], "shop_1", status=1)
    assert "no item of the pairs has a value in --group-field shop_1" in wrong.err


def test_extra_labels_put_no_held_out_query_into_training(project):
    extra = [(row[0], "i319", 1, *row[3:]) for row in ROWS[:99]] + [("i318", "i319", 1, "", "", "")]
    flags = ["--split-by", "first-id", "--ratios", "60,20,20", *project.labels(extra, "extra-labels")]
    (fold,) = built_as_planned(project, *flags)
    queries = {first for first, _ in fold["val"] + fold["test"]}
    assert not queries & {first for first, _ in fold["train"]}
    assert sorted(fold["mixed"]) == sorted(row[:2] for row in extra if row[0] in queries)
    assert len(list(pf.batches(project.folder / "out", 0, "test"))) == len(fold["test"])


def test_a_shuffle_in_copies_is_kept(project):
    flags = ["--split-by", "shuffle", "--folds", 7, "--layout", "copies", "--compression", "gzip"]
    after = grown(project, pairs_in(project.build(*flags, rows=ROWS[:400])), ROWS)
    assert {len(fold["val"]) for fold in after} == {85, 86}


def test_the_advice_on_dates_works_and_negatives_take_their_rows_time(project):
    rows = [(*row[:4], f"{1 + at % 12:02}/{1 + at // 12:02}/2024", row[5]) for at, row in enumerate(ROWS[:100])]
    rows[40] = (*rows[40][:4], "soon", "1")
    flags = [*split_flags("time"), "--ratios", "60,20,20"]
    refusal = pairfold("plan", *project.items, *project.labels(rows), *flags, status=1).err
    advice = re.findall(r"--date-order \w+", refusal)[0].split()
    out = project.build(*flags, *advice, "--max-rejected", 1, "--negatives", 1, "--negatives-in=all", rows=rows)
    rejected = json.loads((out / "rejected.jsonl").read_text())
    assert (rejected["line"], rejected["reason"]) == (42, "bad_time")
    (fold,), in_order = checked(out), [*rows[:40], *rows[41:]]
    for name, these in (("train", in_order[:59]), ("val", in_order[59:79]), ("test", in_order[79:])):
        assert sorted(first for first, _ in fold[name]) == sorted(row[0] for row in these for _ in range(1 + row[2]))


@pytest.mark.usefixtures("quick_beam")
def test_ones_own_pipeline_splits_by_a_column_and_by_a_field(project):
    items = [example(id=name.encode(), title=t.encode(), shop=shop.encode()) for name, (t, shop) in ITEMS.items()]
    steps = {
        "user": pf.AssignFolds(split_by="group", group_column="user", folds=3),
        "shop": pf.AssignFolds(split_by="item", group_field="shop", ratios=(70, 30)),
    }
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        inputs = {
            "items": pipeline | "items" >> beam.Create([each.SerializeToString() for each in items]),
            "labels": pipeline | "labels" >> beam.Create(ROWS),
        }
        joined = inputs | pf.JoinPairs(columns=HEAD[3:])
        for name, step in steps.items():
            joined | name >> step | f"Write {name}" >> pf.WriteDataset(project.folder / name)
    checked(project.folder / "user", project.plan(*split_flags("group"), "--folds", 3))
    checked(project.folder / "shop", project.plan("--split-by", "item", "--group-field", "shop", "--ratios", "70,30"))


def test_plan_shows_the_splits_whose_column_is_named_and_estimates_item_when_large(project, monkeypatch):
    monkeypatch.setattr("beam_pipeline.splits.plan.ESTIMATED_ABOVE", 100)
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


def test_plan_reads_triplets_and_inline_texts(tmp_path):
    rows = write_rows(tmp_path / "rows.tsv", [(f"a{n}", f"b{n}", "hub") for n in range(50)])
    plan = json.loads(pairfold("plan", "--labels", rows, "--triplets", "--split-by", "hash", "--json").out)
    assert plan["items"] == 101
    assert all(fold["leakage"]["share_an_item"] == fold["val"] for fold in plan["splits"][0]["folds"])
    rows = write_rows(tmp_path / "texts.tsv", [(f"is it {n}?", "it is.", n % 2) for n in range(50)])
    assert json.loads(pairfold("plan", "--labels", rows, "--inline", "--split-by", "hash", "--json").out)["items"] == 51
