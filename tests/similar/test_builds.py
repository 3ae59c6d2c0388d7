"""Near copies in builds and in `plan`, checked on the records."""

import json
import random
import re

import apache_beam as beam
import numpy as np
import pytest

import beam_pipeline as pf
from tests.similar.by_hand import brute_force, families, lines_of, write_texts
from tests.support.making import ids_of, write_rows
from tests.support.running import digests, in_process_of_its_own, manifest, pairfold, records

TEXTS = families(400)
NEAR = brute_force(TEXTS, 0.8)
ROWS = [(*random.Random(at).sample(sorted(TEXTS), 2), at % 2) for at in range(130)]


@pytest.fixture
def inputs(tmp_path):
    items, labels = write_texts(tmp_path / "items.jsonl", TEXTS), write_rows(tmp_path / "labels.tsv", ROWS)
    return ["--items", items, "--labels", labels, "--folds", 3]


def leaking(folder, near=NEAR, sides=slice(2)):
    """For each fold, the val records that have an item with a near copy in train."""
    counts = []
    for fold in range(3):
        train, val = ([ids[sides] for ids in ids_of(records(folder, fold, use))] for use in ("train", "val"))
        trained = {item for ids in train for item in ids}
        counts.append(sum(any({item, other} in near for item in ids for other in trained) for ids in val))
    return counts


def stated(found):
    return [fold["leakage"]["share_similar"] for fold in found["folds"]]


@pytest.mark.parametrize("split", ["hash", "first-id", "item"])
def test_a_build_and_plan_count_near_copies_and_the_split_keeps_them_out(tmp_path, inputs, split):
    flags = [*inputs, "--similar", "text", "--split-by", split]
    pairfold("pairs", *flags, "--output", out := tmp_path / "out")
    planned = json.loads(pairfold("plan", *flags, "--json").out)["splits"][0]
    assert stated(manifest(out)) == stated(planned) == leaking(out)
    assert any(leaking(out)) == (split != "item")
    assert any(leaking(out, sides=slice(1))) == (split == "hash")
    listed = {frozenset([row["id_1"], row["id_2"]]) for row in lines_of(out / "similar.jsonl")}
    assert listed <= NEAR and set().union(*listed) == set().union(*NEAR)


def test_two_workers_give_the_same_files_and_near_copies_are_valid_negatives(tmp_path, inputs):
    flags = ["pairs", *inputs, "--similar", "text", "--split-by", "item", "--negatives", 1, "--mine", "text"]
    pairfold(*flags, "--output", one := tmp_path / "one", "--workers", 1)
    in_process_of_its_own(*flags, "--output", two := tmp_path / "two", "--workers", 2)
    assert digests(one) == digests(two) and lines_of(one / "similar.jsonl") == lines_of(two / "similar.jsonl")
    assert leaking(one) == stated(manifest(one)) == [0, 0, 0]
    assert sum(set(pair) in NEAR for pair in ids_of(records(one))) > 20


@pytest.mark.parametrize(("split", "sides"), [("item", slice(2)), ("first-id", slice(1))])
def test_kept_folds_take_up_near_copies_and_then_go_on_with_them(tmp_path, inputs, split, sides):
    pairfold("pairs", *inputs, "--split-by", split, "--output", first := tmp_path / "first")
    assert any(leaking(first, sides=sides)) and "share_similar" not in manifest(first)["folds"][0]["leakage"]
    pairfold("pairs", *inputs, "--keep-folds", first, "--similar", "text", "--output", second := tmp_path / "second")
    pairfold("pairs", *inputs, "--keep-folds", second, "--output", third := tmp_path / "third")
    assert not any(leaking(second, sides=sides)) and "moved" in manifest(second)["warnings"][0]
    assert digests(third) == digests(second) and stated(manifest(third)) == stated(manifest(second))


def test_the_users_own_pairs(tmp_path, inputs):
    own = write_rows(
        tmp_path / "own.csv", [("a", "b", "score"), ("i0", "gone", 1), *((*each, 0.9) for each in NEAR)], ","
    )
    for split in ("hash", "item"):
        pairfold("pairs", *inputs, "--similar-pairs", own, "--split-by", split, "--output", out := tmp_path / split)
        assert stated(manifest(out)) == leaking(out) and any(leaking(out)) == (split == "hash")
    write_rows(own, [("x1", "x2"), ("x3", "x4")], ",")
    assert "names two items" in pairfold("plan", *inputs, "--similar-pairs", own, status=1).err


def test_an_id_that_both_sides_have_needs_its_side(tmp_path):
    items = write_texts(tmp_path / "items.jsonl", {str(at): f"item {at}" for at in range(60)})
    labels = write_rows(tmp_path / "labels.tsv", [(at, at * 7 % 60, 1) for at in range(60)])
    own = write_rows(tmp_path / "own.tsv", [(at, at + 1) for at in range(0, 60, 2)])
    flags = ["pairs", "--items-2", items, "--labels", labels, "--similar-pairs", own, "--output", tmp_path / "out"]
    assert "--similar-sides 1,1 or 2,2" in pairfold(*flags, status=1).err
    pairfold(*flags, "--similar-sides", "1,1", "--split-by", "first-id", "--folds", 3)
    assert stated(manifest(tmp_path / "out")) == [0, 0, 0]
    assert lines_of(tmp_path / "out/similar.jsonl")[0] == {
        "id_1": "0",
        "id_2": "1",
        "sides": [1, 1],
        "similarity": None,
    }


def test_vectors_are_found_across_the_sides(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(40, 32))
    for name, scale in (("q", 1.0), ("d", 3.0)):
        rows = [{"id": str(at), name: (each * scale + 0.01).tolist()} for at, each in enumerate(vectors)]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    labels = write_rows(tmp_path / "labels.tsv", [(at, at ^ 1, 1) for at in range(40)])
    flags = ["--items", tmp_path / "q.jsonl", "--items-2", tmp_path / "d.jsonl", "--labels", labels]
    pairfold("pairs", *flags, "--similar", "q,d", "--output", tmp_path / "out")
    found = {(row["id_1"], row["id_2"], *row["sides"]) for row in lines_of(tmp_path / "out/similar.jsonl")}
    assert found == {(str(at), str(at), 1, 2) for at in range(40)}


@pytest.mark.parametrize(("split", "chained", "status"), [("item", 200, 1), ("first-id", 200, 1), ("item", 90, 0)])
def test_a_chain_that_is_too_large_for_a_fold_names_the_threshold(tmp_path, split, chained, status):
    words = " ".join(families(600, seed=1).values()).split()
    words = list(dict.fromkeys(word.lower() for word in words))
    texts = {str(at): " ".join(words[at : at + 12] if at < chained else words[at * 3 :][:3]) for at in range(200)}
    labels = write_rows(tmp_path / "labels.tsv", [(at, at + 1, 1) for at in range(0, 200, 2)])
    flags = ["--items", write_texts(tmp_path / "items.jsonl", texts), "--labels", labels, "--split-by", split]
    done = pairfold("pairs", *flags, "--similar", "text", "--output", tmp_path / "out", status=status)
    said = done.err if status else done.out
    assert f"--similar text:0.8 chain into a group of {chained} items, which is too large for a fold" in said
    advised = re.search(r"as in (--similar \S+),", said)[1].split()
    assert "too large" not in pairfold("plan", *flags, *advised).out


@pytest.mark.usefixtures("quick_beam")
def test_a_pipeline_of_ones_own(tmp_path):
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        items = pipeline | "Items" >> beam.Create([{"id": key, "text": text} for key, text in TEXTS.items()])
        joined = {"items": items, "labels": pipeline | "Labels" >> beam.Create(ROWS)} | pf.JoinPairs()
        folded = joined | pf.AssignFolds(split_by="item", folds=3, similar="text")
        folded | pf.WriteDataset(tmp_path / "out", max_leakage="share_similar=0")
    assert leaking(tmp_path / "out") == stated(manifest(tmp_path / "out")) == [0, 0, 0]
    assert manifest(tmp_path / "out")["conflicts"]["same_pair"] == 0


def test_equal_texts_are_compared_once_and_no_threshold_is_advised(tmp_path):
    items = write_texts(tmp_path / "items.jsonl", dict.fromkeys(map(str, range(20_000)), "no description"))
    labels = write_rows(tmp_path / "labels.tsv", [(at, at + 1, 1) for at in range(0, 200, 2)])
    flags = ["--items", items, "--labels", labels, "--similar", "text", "--split-by", "item"]
    said = pairfold("plan", *flags, status=1).err
    assert "20,000 items have one and the same value" in said and "Raise" not in said
