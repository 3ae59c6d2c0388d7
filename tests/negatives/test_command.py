"""Whole builds, read back with TensorFlow's parser and compared with brute force."""

import csv
import json
import re
import runpy
import statistics
from collections import Counter, defaultdict

import numpy as np
import pytest

import beam_pipeline as pf
from beam_pipeline.negatives import candidates, chains, mine_steps, query_steps
from beam_pipeline.runners.launch import Runner
from tests.negatives import by_hand
from tests.runners.test_stock_runner import run_on_stock_beam
from tests.support import making
from tests.support.running import digests, in_process_of_its_own, manifest, pairfold, records
from tests.support.shared import ROOT, shared

_RNG = np.random.default_rng(5)
VECTORS = {f"v{index:02}": _RNG.standard_normal(6).astype(np.float32).tolist() for index in range(90)}
PAIRS = sorted({(f"v{a:02}", f"v{b:02}") for a, b in _RNG.integers(0, (25, 90), (40, 2)).tolist() if a != b})
VECTORS |= {"twin-of-positive": VECTORS[PAIRS[0][1]], "twin-of-query": VECTORS[PAIRS[0][0]]}
ZEROS = [(query, by_hand.ranked(by_hand.by_cosine(VECTORS[query], VECTORS))[3]) for query in ("v01", "v02", "v03")]


def write_items(path, items):
    path.write_text("".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    home = tmp_path_factory.mktemp("vectors")
    items = write_items(home / "items.jsonl", [{"id": item, "vec": vector} for item, vector in VECTORS.items()])
    rows = [*((*pair, 1) for pair in reversed(PAIRS)), *((*pair, 0) for pair in ZEROS)]
    return ["--items", items, "--labels", making.write_rows(home / "labels.tsv", rows)]


def ids(record):
    return tuple(record[f"id_{side}"][0].decode() for side in range(1, 9) if record.get(f"id_{side}"))


def expected(count, allowed=lambda query, positive, item: True, **options):
    def original(item):
        return tuple(VECTORS[item])

    # Where both sides have the same file of items, each item is a copy of itself, so the clusters are the same.
    cluster = by_hand.clusters((original(one), original(other)) for one, other in PAIRS)
    labelled = [set(map(original, pair)) for pair in ZEROS]

    def valid(query, positive, item):
        new = original(item) not in cluster(original(query)) and {original(query), original(item)} not in labelled
        return new and allowed(query, positive, item)

    def scores_of(query):
        return by_hand.by_cosine(VECTORS[query], VECTORS)

    found = by_hand.negatives(PAIRS, scores_of, valid, count, original=original, **options)
    return [(*pair, *negatives) for pair, negatives in zip(PAIRS, found, strict=True)]


def as_pairs(tuples):
    return sorted([*ZEROS, *((query, item) for query, *items in tuples for item in items)])


def test_mined_pairs_hash_to_their_positives_fold(inputs, tmp_path):
    def fold(*pair):
        return by_hand.fold(
            *(min(each for each in VECTORS if VECTORS[each] == VECTORS[item]) for item in pair), False, 3
        )

    pairfold("pairs", *inputs, "--negatives=3", "--mine=vec", "--folds=3", "--negatives-in=all", "--output", tmp_path)
    found = [(index, record) for index in range(3) for record in records(tmp_path, index, "val")]
    assert sorted(ids(record) for _, record in found) == as_pairs(expected(3, lambda q, p, i: fold(q, p) == fold(q, i)))
    for index, record in found:
        assert index == fold(*ids(record))
        assert record["sim"] == [float(ids(record) in PAIRS)]
        assert record["vec_2"] == VECTORS[ids(record)[1]]
    assert manifest(tmp_path)["counts"]["generated"] == manifest(tmp_path)["mining"]["negatives"] == 3 * len(PAIRS)


def test_tuples_are_whole_and_in_rank_order_with_their_scores(inputs, tmp_path):
    flags = ["--negatives=3", "--mine=vec", "--tuples", "--skip-top=4", "--margin=90%", "--split-by=none"]
    printed = pairfold("pairs", *inputs, *flags, "--keep-scores", "--output", tmp_path).out
    whole = [each for each in expected(3, skip_top=4, margin="90%", tuples=True) if len(each) == 5]
    found, ranks = records(tmp_path), []
    assert sorted(map(ids, found)) == whole
    for record in found:
        query, *others = ids(record)
        scores = by_hand.by_cosine(VECTORS[query], VECTORS)
        assert record.pop("scores") == pytest.approx([scores[item] for item in others], abs=1e-6)
        sides = {f"vec_{side}": VECTORS[item] for side, item in enumerate(ids(record), 1)}
        assert {name: values for name, values in record.items() if name[:2] != "id"} == {**sides, "sim": [1.0]}
        ranks += [by_hand.ranked(scores).index(item) + 1 for item in others[1:]]
    short, described = len(PAIRS) - len(whole), manifest(tmp_path)
    assert 0 < short == described["mining"]["short"]
    assert f"{short} of {len(PAIRS)} positives are short" in printed
    assert f"median rank among their query's candidates is {statistics.median_low(ranks)}." in printed
    counts = [described["counts"][name] for name in ("written", "filtered", "generated")]
    assert counts == [len(whole), len(ZEROS) + short, 0]
    assert described["id_features"] == [f"id_{side}" for side in range(1, 6)]
    assert [described["features"][name]["min_length"] for name in ("id_5", "scores")] == [1, 4]
    assert 'name: "scores"' in (tmp_path / "schema.pbtxt").read_text()
    stored = [record["scores"] for record in records(tmp_path, 0, "train")]
    assert next(pf.batches(tmp_path, batch_size=100, shuffle=False))["scores"].tolist() == stored
    assert next(iter(pf.load(tmp_path, batch_size=100, shuffle=False)))["scores"].numpy().tolist() == stored
    assert pf.table(tmp_path, 0, "train")["scores"].to_pylist() == stored
    assert [list(record["scores"]) for record in pf.Records(tmp_path, 0, "train")] == stored
    pairfold("verify", tmp_path)


def test_a_run_of_the_same_scores_gives_the_same_bytes_as_mining_with_any_workers(inputs, tmp_path):
    lines = [
        f"{query} Q0 {item} 0 {score} test\n"
        for query, vector in VECTORS.items()
        for item, score in by_hand.by_cosine(vector, VECTORS).items()
    ]
    np.random.default_rng(0).shuffle(lines)
    for half in (0, 1):
        (tmp_path / f"run-{half}.txt").write_text("".join(lines[half::2]))
    flags = [*inputs, "--items-2", inputs[1], "--negatives=2", "--split-by=none", "--skip-top=2", "--margin=0"]
    pairfold("pairs", *flags, "--candidates", tmp_path / "run-*.txt", "--output", tmp_path / "run")
    in_process_of_its_own("pairs", *flags, "--mine=vec", "--workers=2", "--output", tmp_path / "mined")
    assert digests(tmp_path / "run") == digests(tmp_path / "mined")
    assert sorted(map(ids, records(tmp_path / "run"))) == as_pairs(expected(2, skip_top=2, margin=0))


@pytest.mark.parametrize("mining", [[], ["--mine=vec"]], ids=["random", "mined"])
@pytest.mark.parametrize("split", [[], ["--ratios=60,20,20"]], ids=["folds", "ratios"])
def test_no_item_of_a_tuple_is_on_two_sides_of_an_item_split(inputs, mining, split, tmp_path):
    pairfold("pairs", *inputs, "--negatives=2", "--tuples", "--split-by=item", *split, *mining, "--output", tmp_path)
    for index, fold in enumerate(manifest(tmp_path)["folds"]):
        held = [records(tmp_path, index, name) for name in fold["splits"] if name != "mixed"]
        assert all(held)
        items = [{item for record in each for item in ids(record)} for each in held]
        assert sum(map(len, items)) == len(set.union(*items))
        assert fold["leakage"]["share_an_item"] == 0
    found = records(tmp_path)
    assert {ids(record)[:2] for record in found} <= set(PAIRS)
    assert {len(set(ids(record))) for record in found} == {4}
    assert len(PAIRS) - len(found) == manifest(tmp_path)["mining"]["short"] < 5


def test_chinese_text_with_a_name_for_each_side(tmp_path):
    corpus = {"a": "怎么开未婚证明", "b": "未婚证明在哪里办", "c": "明天的天气", "d": "手机坏了", "e": "证明明天"}
    flags = ["--items", write_items(tmp_path / "q.jsonl", [{"id": "q", "question": "未婚证明怎么弄？"}])]
    flags += [
        "--items-2",
        write_items(tmp_path / "c.jsonl", [{"id": key, "text": text} for key, text in corpus.items()]),
    ]
    flags += ["--labels", making.write_rows(tmp_path / "labels.tsv", [("q", "a", 1)]), "--output", tmp_path / "out"]
    flags += ["--negatives=3", "--tuples", "--split-by=none"]
    assert "--mine question,text" in pairfold("pairs", *flags, "--mine=text", status=1).err
    pairfold("pairs", *flags, "--mine=question,text")
    assert [ids(record) for record in records(tmp_path / "out")] == [("q", "a", "b", "e", "c")]


def test_a_negative_of_inline_texts_has_its_positives_weight_and_no_row_number(tmp_path):
    rows = [("a", "b", "label", "weight"), ("red hat", "cap", 1, 0.5), ("blue coat", "red jacket", 1, 2)]
    flags = ["--inline", "--labels", making.write_rows(tmp_path / "labels.tsv", rows), "--split-by=none"]
    flags += ["--keep-columns=weight:float", "--row-numbers", "--negatives=1", "--mine=text"]
    pairfold("pairs", *flags, "--output", tmp_path / "out")
    drawn = [record for record in records(tmp_path / "out") if record["sim"] == [0]]
    assert drawn == [{"text_1": [b"red hat"], "text_2": [b"red jacket"], "sim": [0], "weight": [0.5]}]
    assert [manifest(tmp_path / "out")["features"][name]["min_length"] for name in ("weight", "row")] == [1, 0]


def test_what_is_doubtful_about_a_run_is_said(inputs, tmp_path):
    query = PAIRS[0][0]
    rows = [(query, item, 1 / rank) for rank, item in enumerate(["nowhere", "v80", "v81", "v82"], 1)]
    flags = [*inputs, "--negatives=1", "--split-by=none", "--candidates", making.write_rows(tmp_path / "run", rows)]
    printed = pairfold("pairs", *flags, "--margin=0", "--output", tmp_path / "out").out
    assert "1 of 4 candidates" in printed and "'nowhere'" in printed
    assert f"{len(PAIRS)} positives have no score" in printed
    making.write_rows(tmp_path / "run", [("elsewhere", "v80", 1)])
    assert "'elsewhere'" in pairfold("pairs", *flags, "--output", tmp_path / "none", status=1).err


@pytest.mark.parametrize("kind", ["vec", "text", "random"])
@pytest.mark.local_runner
def test_shards_blocks_and_buckets_change_no_byte(kind, tmp_path, monkeypatch):
    """Every query is in the way of the others, so that the second search and the second draw have work too."""
    hubs, rng = range(54, 60), np.random.default_rng(0)
    vectors = np.eye(60) * [0.1 if item in hubs else 1 for item in range(60)] + 1 + rng.random((60, 60)) / 50
    items = [
        {"id": f"i{item:02}", "vec": vectors[item].tolist(), "text": f"all own{item}" + " all" * (item in hubs)}
        for item in range(60)
    ]
    labels = making.write_rows(tmp_path / "labels.tsv", [(f"i{item:02}", f"i{item ^ 1:02}", 1) for item in range(60)])
    count = 29 if kind == "random" else 2
    flags = ["pairs", "--items", write_items(tmp_path / "items.jsonl", items), "--labels", labels, "--workers=1"]
    flags += ["--split-by=first-id", "--negatives", count, *[f"--mine={kind}"] * (kind != "random")]
    pairfold(*flags, "--output", tmp_path / "one")
    monkeypatch.setattr(mine_steps, "SHARD_BYTES", {"cosine": 4000, "bm25": 200})
    monkeypatch.setattr(mine_steps, "BLOCK_BYTES", {"cosine": 8000, "bm25": 2000})
    monkeypatch.setattr(mine_steps, "_FOUND_A_BUCKET", 500)
    monkeypatch.setattr(query_steps, "_LABEL_BYTES_A_BUCKET", 300)
    pairfold(*flags, "--output", tmp_path / "many")
    assert digests(tmp_path / "many") == digests(tmp_path / "one")
    assert manifest(tmp_path / "many") == manifest(tmp_path / "one")
    drawn = [(at, ids(each)) for at in range(5) for each in records(tmp_path / "one", at, "val") if each["sim"] == [0]]
    pairs = {frozenset(pair) for _, pair in drawn}
    assert len({(fold, frozenset(pair)) for fold, pair in drawn}) == len(pairs)
    if kind == "random":  # there are just enough pairs, so one that is left has no query that is short
        short = {item["id"] for item in items} - {
            a for a, n in Counter(pair[0] for _, pair in drawn).items() if n == 29
        }
        assert len(drawn) == len(pairs) and short
        assert all(sum(query in pair for pair in pairs) == 58 for query in short)
    else:
        assert len(drawn) == 120


@pytest.mark.parametrize(
    ("module", "limit", "flags", "fix"),
    [(chains, "MAX_CHAINED", [], "--chains no"), (candidates, "MAX_RANKED", ["--mine=vec"], "random")],
)
def test_past_a_limit_nothing_is_written(inputs, module, limit, flags, fix, tmp_path, monkeypatch):
    monkeypatch.setattr(module, limit, 20)
    job = ["pairs", *inputs, "--negatives=1", "--tuples", "--output", tmp_path]
    assert fix in pairfold(*job, *flags, status=1).err
    assert not (tmp_path / "manifest.json").exists()
    pairfold(*job, "--chains=no")


@pytest.mark.parametrize("flags", [["--tuples"], ["--candidates", "run.tsv", "--keep-scores"]], ids=["tuples", "run"])
def test_the_steps_do_not_wait_for_each_other_on_beams_own_runner(inputs, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    making.write_rows(tmp_path / "run.tsv", [(query, "v89", 0.5) for query, _ in PAIRS])
    pairfold("pairs", *inputs, "--negatives=1", *flags, "--output", "ours")
    monkeypatch.setattr(Runner, "_run_here", run_on_stock_beam)
    pairfold("pairs", *inputs, "--negatives=1", *flags, "--output", "stock")
    assert digests("stock") == digests("ours")


def test_triplets_and_the_leakage_of_their_third_side(inputs, tmp_path):
    rows = [(f"v{index:02}", f"v{index + 30}", f"v{60 + index // 2}") for index in range(30)]
    flags = [
        *inputs[:2],
        "--triplets",
        "--labels",
        making.write_rows(tmp_path / "rows.tsv", [*rows, ("v01", "v02", "v")]),
    ]
    for split in ("hash", "item"):
        pairfold("pairs", *flags, "--max-rejected=1", "--split-by", split, "--output", tmp_path / split)
        found = records(tmp_path / split)
        assert sorted(map(ids, found)) == rows
        assert all(record["vec_3"] == VECTORS[ids(record)[2]] for record in found)
        leaks = []
        for index, fold in enumerate(manifest(tmp_path / split)["folds"]):
            trained = {item for record in records(tmp_path / split, index, "train") for item in ids(record)}
            leaks.append(sum(bool(trained & {*ids(record)}) for record in records(tmp_path / split, index, "val")))
            assert fold["leakage"]["share_an_item"] == leaks[-1]
        assert any(leaks) == (split == "hash")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--mine vec", "Add --negatives N"),
        ("--tuples", "Add --negatives N"),
        ("--negatives 1 --margin 0.1", "Add --mine FIELD or --candidates RUN"),
        ("--negatives 1 --mine vec --margin nan", "--margin nan is out of range"),
        ("--negatives 1 --mine vec --skip-top -1", "--skip-top -1 is out of range"),
        ("--negatives 1 --mine vec --candidates run", "Drop one"),
        ("--negatives 1 --mine a,b", "--items-2"),
        ("--negatives 1 --triplets", "takes each negative from its label row"),
        ("--negatives 1 --tuples --candidates-columns 1,2,3", "which is not given"),
        ("--negatives 1 --mine vec --margin=-5%", "--margin -5% is out of range"),
        ("--negatives 1 --positive-above -1", "--positive-above -1.0 is out of range"),
        ("--negatives 1 --keep-scores", "Add --mine FIELD or --candidates RUN"),
        ("--negatives 1 --mine vec --keep-scores --label-name scores", "Change --label-name"),
        ("--negatives 1 --mine vec --keep-scores --keep-columns scores", "kept_scores=scores"),
        ("--negatives 1 --tuples --negatives-in train", "Drop one"),
        ("--negatives 65 --tuples", "at most 64"),
    ],
)
def test_flags_that_do_not_fit(inputs, flags, message, tmp_path):
    assert message in pairfold("pairs", *inputs, *flags.split(), "--output", tmp_path, status=2).err


def test_abt_buy_is_mined_by_bm25_without_a_leak(tmp_path):
    def rows(name):
        with shared(f"abt-buy/{name}.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))[1:]

    positives = sorted((a, b) for a, b, label in rows("train") if label == "1")
    flags = ["--items", shared("abt-buy/tableA.csv"), "--items-2", shared("abt-buy/tableB.csv"), "--split-by=item"]
    flags += ["--labels", making.write_rows(tmp_path / "labels.tsv", positives), "--negatives=2", "--mine=name"]
    pairfold("pairs", *flags, "--output", tmp_path / "out")
    names, corpus = ({row[0]: re.findall(r"\w+", row[1].lower()) for row in rows(f"table{side}")} for side in "AB")
    drawn = 0
    for fold in range(5):
        train, val = ([ids(record) for record in records(tmp_path / "out", fold, name)] for name in ("train", "val"))
        assert not {end for pair in train for end in enumerate(pair)} & {end for pair in val for end in enumerate(pair)}
        negatives = defaultdict(set)
        for query, item in set(val) - set(positives):
            negatives[query].add(item)
        drawn += sum(map(len, negatives.values()))
        # An item that is a negative anywhere in this val is of this fold, so none may outrank those that were chosen.
        for query in sorted(negatives)[:15]:
            best = [
                item for item in by_hand.ranked(by_hand.by_bm25(names[query], corpus)) if (query, item) not in positives
            ]
            best = [item for item in best if any(item in each for each in negatives.values())]
            assert set(best[: len(negatives[query])]) == negatives[query]
    assert drawn >= 1150


def test_the_example_trains_on_both_kinds(tmp_path, monkeypatch, capsys):
    for side, word in (("A", "new"), ("B", "boxed")):
        rows = [(index, f"{word} gadget {index * 7919}") for index in range(24)]
        making.write_rows(tmp_path / f"table{side}.csv", [("id", "name"), *rows], ",")
    for at, name in enumerate(("train", "valid", "test")):
        rows = [(index, index, 1) for index in range(at, 24, 3)]
        making.write_rows(tmp_path / f"{name}.csv", [("a", "b", "label"), *rows, (0, 1, 0)], ",")

    def build_here(command, **_):
        pairfold(*command[3:])

    monkeypatch.setattr("subprocess.run", build_here)
    monkeypatch.setattr("sys.argv", ["train", str(tmp_path), "--folds=2", "--epochs=1"])
    runpy.run_path(str(ROOT / "examples/train_with_negatives.py"), run_name="__main__")
    scores = dict(re.findall(r"(\w+): first .* MRR (\S+) of 24", capsys.readouterr().out))
    assert list(scores) == ["untrained", "random", "mined"]
    assert min(map(float, scores.values())) > 0.5
