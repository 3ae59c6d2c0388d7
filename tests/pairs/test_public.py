import json

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import beam_pipeline as pf
from tests.support.making import example, random_pairs, videos, write_items, write_rows
from tests.support.running import digests, manifest, pairfold, records

pytestmark = pytest.mark.usefixtures("quick_beam")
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


def with_own_step(output, step, rows=ROWS, after=None, **writing):
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        items = pipeline | "items" >> beam.Create([example(**item).SerializeToString() for item in ITEMS])
        joined = {"items": items, "labels": pipeline | "labels" >> beam.Create(rows)} | pf.JoinPairs()
        joined.rejected | beam.Map(lambda table: (output.parent / "rejected").write_text(repr(table.to_pylist())))
        folded = joined.pairs | "own" >> beam.Map(step) | pf.AssignFolds(split_by="stratified", folds=3)
        (folded | "after" >> beam.Map(after) if after else folded) | pf.WriteDataset(output, **writing)


def test_a_plain_map_filters_the_pairs_and_they_count_as_filtered(tmp_path):
    rows = [*((f" {first}", f"{second} ", label) for first, second, label in ROWS), ("v1", "nobody", 1)]
    with_own_step(tmp_path / "own", lambda table: table.filter(pc.field("label") > 0.5), rows, max_rejected=1)
    kept = [row for row in ROWS if row[2] > 0.5]
    run(tmp_path / "before", kept, pf.AssignFolds(split_by="stratified", folds=3))
    assert digests(tmp_path / "own") == digests(tmp_path / "before")
    assert manifest(tmp_path / "own")["folds"] == manifest(tmp_path / "before")["folds"]
    counts = manifest(tmp_path / "own")["counts"]
    assert [counts[name] for name in ("read", "written", "filtered", "rejected")] == [
        201,
        len(kept),
        200 - len(kept),
        1,
    ]
    assert "no item has id nobody" in (tmp_path / "rejected").read_text()


def test_changed_labels_and_records_are_what_is_written(tmp_path):
    def rebuilt(table):
        rows = table.select(["id_1", "id_2", "label", "record"]).to_pylist()
        more = example(weight=[2, 3]).SerializeToString()  # protobuf reads two messages in a row as their merge
        return pa.Table.from_pylist([{**row, "record": row["record"] + more} for row in rows * 2])

    def doubled(table):
        return table.set_column(table.column_names.index("label"), "label", pc.multiply(table["label"], 2))

    with_own_step(tmp_path / "own", rebuilt, after=doubled)
    found = records(tmp_path / "own")
    assert sorted(
        (each["id_1"][0].decode(), each["id_2"][0].decode(), round(each["sim"][0], 4)) for each in found
    ) == sorted((first, second, round(2 * label, 4)) for first, second, label in ROWS * 2)
    assert all(each["weight"] == [2, 3] for each in found)
    assert manifest(tmp_path / "own")["features"]["weight"] == {"type": "int64", "min_length": 2, "max_length": 2}
    assert manifest(tmp_path / "own")["counts"]["generated"] == 200
    assert pairfold("verify", tmp_path / "own").out.startswith("ok")


def test_a_step_that_gives_something_else_is_named(tmp_path):
    with pytest.raises(Exception, match=r"must give pyarrow\.Tables with id_1, id_2, label and record"):
        with_own_step(tmp_path / "own", lambda table: table.to_pylist())
    with pytest.raises(pf.PairfoldError, match="come from JoinPairs"):
        beam.Pipeline() | beam.Create([1]) | pf.AssignFolds()


@pytest.mark.parametrize("kind", [dict, beam.Row])
def test_dicts_and_rows_are_typed_as_json_lines_are(tmp_path, kind):
    items = [{"id": at, "price": 1.5 if at == 7 else at, "tags": [at, 2], "year": "1999"} for at in range(9)]
    rows = [(at, at + 1, 1) for at in range(8)]
    (tmp_path / "items").write_text("".join(json.dumps(item) + "\n" for item in items))
    files = ["--items", tmp_path / "items", "--labels", write_rows(tmp_path / "labels", rows)]
    pairfold("pairs", *files, "--item-types", "year:int", "--folds", 2, "--output", tmp_path / "command")
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        elements = pipeline | "items" >> beam.Create(items) | beam.Map(lambda item: kind(**item))
        inputs = {"items": elements, "labels": pipeline | "labels" >> beam.Create(rows)}
        inputs | pf.JoinPairs(item_types={"year": "int"}) | pf.AssignFolds(folds=2) | pf.WriteDataset(tmp_path / "own")
    assert digests(tmp_path / "own") == digests(tmp_path / "command")
    assert manifest(tmp_path / "own")["features"] == manifest(tmp_path / "command")["features"]


def test_two_joins_are_counted_together_and_two_branches_apart(tmp_path):
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        items, join = pipeline | "items" >> beam.Create([example(**item) for item in ITEMS]), pf.JoinPairs()
        one, other = (
            {"items": items, "labels": pipeline | f"labels {at}" >> beam.Create(rows)} | f"join {at}" >> join
            for at, rows in enumerate([ROWS[:50], ROWS[50:]])
        )
        one | "alone" >> pf.AssignFolds() | "one" >> pf.WriteDataset(tmp_path / "one")
        (one.pairs, other.pairs) | beam.Flatten() | pf.AssignFolds() | pf.WriteDataset(tmp_path / "both")
    for name, rows in (("one", 50), ("both", 200)):
        counts = manifest(tmp_path / name)["counts"]
        assert (counts["read"], counts["written"], counts["filtered"], counts["generated"]) == (rows, rows, 0, 0)
