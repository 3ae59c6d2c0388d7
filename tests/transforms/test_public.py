import json

import apache_beam as beam
import pytest

import beam_pipeline as pf
from tests.support.making import example, random_pairs, videos, write_items, write_rows
from tests.support.running import digests, manifest, pairfold, records

ITEMS, ROWS = videos(60), random_pairs(60, 200)


def run(output, rows, folds, second=None, **writing):
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        inputs = {
            "items": pipeline | "items" >> beam.Create([example(**item).SerializeToString() for item in ITEMS]),
            "labels": pipeline | "labels" >> beam.Create(rows),
        }
        if second:
            inputs["items_2"] = pipeline | "second" >> beam.Create(second) | beam.Map(lambda item: example(**item))
        inputs | pf.JoinPairs() | folds | pf.WriteDataset(output, **writing)


@pytest.mark.parametrize("by", ["hash", "stratified", "item"])
def test_ones_own_pipeline_writes_the_commands_bytes(tmp_path, by):
    run(tmp_path / "own", ROWS, pf.AssignFolds(split_by=by, folds=3))
    files = ["--items", write_items(tmp_path / "items", ITEMS), "--labels", write_rows(tmp_path / "labels", ROWS)]
    pairfold("pairs", *files, "--split-by", by, "--folds", 3, "--output", tmp_path / "command")
    assert digests(tmp_path / "own") == digests(tmp_path / "command")
    for key in ("folds", "features", "counts", "id_features"):
        assert manifest(tmp_path / "own")[key] == manifest(tmp_path / "command")[key]
    assert pairfold("verify", tmp_path / "own").out.startswith("ok")
    with pytest.raises(pf.PairfoldError, match="already holds a dataset"):
        run(tmp_path / "own", ROWS, pf.AssignFolds())


def test_two_tables_and_rejected_rows(tmp_path):
    rows, second = [("v1", 7), (b"v2", 8, 0.5), ("v1", 7, "high"), ("", 7, 1)], [{"id": 7, "name": b"seven"}]
    with pytest.raises(Exception, match="3 of 4 label rows were rejected"):
        run(tmp_path, rows, pf.AssignFolds(split_by="none"), second)
    assert not (tmp_path / "manifest.json").exists()
    run(tmp_path, rows, pf.AssignFolds(split_by="none"), second, max_rejected=3)
    assert [(each["id_1"], each["name_2"], each["sim"]) for each in records(tmp_path)] == [([b"v1"], [b"seven"], [1.0])]
    reasons = [json.loads(line)["reason"] for line in (tmp_path / "rejected.jsonl").read_text().splitlines()]
    assert sorted(reasons) == ["bad_label", "bad_row", "missing_item"]
