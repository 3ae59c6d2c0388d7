"""The command's steps on their own: what they pass on, and what Beam's sink does for them."""

import json
import os
from collections import Counter
from dataclasses import replace

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pytest
from apache_beam.io.filesystems import FileSystems

from beam_pipeline import storage
from beam_pipeline.dataset.output import Output
from beam_pipeline.engine import scratch
from beam_pipeline.engine.grouping import Shuffling
from beam_pipeline.job import schemas
from beam_pipeline.job.job import Input, Job
from beam_pipeline.job.ledger import Ledger
from beam_pipeline.pairs.copy_steps import FindCopies
from beam_pipeline.pairs.describe import DescribePairs
from beam_pipeline.pairs.origin import Origin
from beam_pipeline.pairs.read_items import ReadItems
from beam_pipeline.pairs.read_labels import ReadLabels
from beam_pipeline.pairs.settings import ItemSettings, Joining, LabelSettings
from beam_pipeline.pairs.steps import JoinPairs
from beam_pipeline.reading import steps as read
from beam_pipeline.records import quick_hash, references, splice
from beam_pipeline.records.strings import BYTES
from beam_pipeline.runners.local import LocalRunner
from beam_pipeline.splits.choice import SPLITS
from beam_pipeline.splits.steps import AssignFolds
from beam_pipeline.tables.rows import TextOptions
from beam_pipeline.writing import fetch
from beam_pipeline.writing.pieces import Piece
from beam_pipeline.writing.sink import FilePlan, WriteFiles
from tests.support.making import example, write_items, write_rows
from tests.support.running import SAMPLE, as_dict, digests, manifest, pairfold, records


def job_in(folder, **files):
    job = Job(Output(str(folder)), str(folder), Shuffling(1))
    job.save_inputs([Input(at, flag, flag, storage.stat(str(path))) for at, (flag, path) in enumerate(files.items())])
    return job


@pytest.mark.parametrize("by", ["hash", "stratified"])
def test_new_columns_and_a_third_side_reach_the_fold_step(tmp_path, by):
    items = {f"v{at}": {"id": f"v{at}".encode(), "shop": b"s%d" % (at % 3), "text": b"x" * 900 * at} for at in range(6)}
    rows = [(f"v{at % 6}", f"v{at * 5 % 6}", f"v{at // 4}", 1, f"note {at}") for at in range(20)]
    files = {"items": write_items(tmp_path / "i", items.values()), "labels": write_rows(tmp_path / "l", rows)}
    job, text = job_in(tmp_path, **files), TextOptions()
    spec = replace(LabelSettings().spec("labels", text), ids=3, carried=(("note", "5"),))
    with beam.Pipeline(LocalRunner(1)) as pipeline:
        ledger, joining = Ledger(), Joining(sides=3)
        read = ReadItems(job, ledger, ItemSettings().spec("items", text), (1, 2, 3), {"seller": "shop"})
        tables = {"items": pipeline | read}
        origin = Origin(job, ledger, joining, tables, tables | FindCopies(job, joining), DescribePairs(joining), {})
        labels = pipeline | ReadLabels(job, ledger, {"labels": spec}, True)
        joined = {**origin.items, "labels": labels} | JoinPairs(origin)
        joined.pairs | AssignFolds(SPLITS[by](), origin) | beam.Map(scratch.save, str(tmp_path / "seen"))
    seen = (
        pa.concat_tables(scratch.load(str(path)) for path in (tmp_path / "seen").iterdir())
        .sort_by("row")
        .combine_chunks()
    )
    assert seen["note"].to_pylist() == [row[4] for row in rows]
    data, bounds = references.Filler(job.path_of).fill(seen["record"].chunk(0), seen["references"].chunk(0))
    splice.number_sides(data, bounds[1:], seen[schemas.LATER_SIDES].chunk(0))
    for at, row in enumerate(rows):
        found = as_dict(type(example()).FromString(data[bounds[at] : bounds[at + 1]].tobytes()))
        sides = {f"{name}_{side}": [value] for side in (1, 2, 3) for name, value in items[row[side - 1]].items()}
        assert found == sides | {"sim": [1.0]}
        assert items[row[2]]["shop"] in seen["seller_3"][at].as_py()


def test_ids_with_one_hash_still_find_their_own_items(tmp_path, monkeypatch):
    pairfold("pairs", *SAMPLE, "--split-by", "none", "--output", tmp_path / "usual")
    whole_hash = quick_hash.of_strings
    monkeypatch.setattr(quick_hash, "of_strings", lambda ids: whole_hash(ids) >> np.uint64(60) << np.uint64(60))
    pairfold("pairs", *SAMPLE, "--split-by", "none", "--output", tmp_path / "colliding")
    assert digests(tmp_path / "colliding") == digests(tmp_path / "usual")


def test_one_repeated_pair_does_not_make_one_huge_shard(tmp_path):
    items = write_items(tmp_path / "items", [{"id": b"%d" % at, "text": b"x" * 20} for at in range(300)])
    rows = [(7, 8, 1)] * 12_000 + [(at, at * 7 % 300, 0) for at in range(300)]
    flags = ["--labels", write_rows(tmp_path / "labels", rows), "--shard-size", "300kB", "--split-by", "none"]
    pairfold("pairs", "--items", items, *flags, "--output", tmp_path / "out")
    assert 250_000 < max(file["bytes"] for file in manifest(tmp_path / "out")["files"]) <= 300_000
    found = Counter((int(each["id_1"][0]), int(each["id_2"][0]), each["sim"][0]) for each in records(tmp_path / "out"))
    assert found == Counter(rows)


def test_the_requests_for_many_tiny_values_of_one_span_are_dealt_in_small_elements():
    count = 300_000  # as one element they would have 12 MB, which overruns Flink's sort buffer
    same, rising = np.ones(count, np.int64), np.arange(count)
    requests = pa.table([same, same, rising * 40, same * 40, same, rising * 40], schema=schemas.REQUESTS)
    readings = dict(fetch._readings((0, [requests])))
    assert max(each.nbytes for each in readings.values()) < 4 << 20
    assert pa.concat_tables(readings.values()) == requests.drop_columns("key")


def test_tiny_files_are_dealt_a_few_hundred_at_a_time(tmp_path):
    job = Job(Output(str(tmp_path)), str(tmp_path), Shuffling(1))
    file = storage.stat(str(write_rows(tmp_path / "l", [("a", "b", 1)])))
    job.save_inputs([Input(at, "items", "l", file) for at in range(1000)])
    shares = [[each.number for each in inputs] for _, (inputs, _) in read._list(b"", job, ["items"])]
    assert [len(share) for share in shares] == [256, 256, 256, 232]
    assert [number for share in shares for number in share] == list(range(1000))


def test_a_clash_of_types_among_many_files_names_the_first_of_each(tmp_path):
    for at in range(300):
        (tmp_path / f"{at:03d}.jsonl").write_text(json.dumps({"id": f"v{at}", "x": "text" if at > 280 else at}))
    labels = write_rows(tmp_path / "l", [("v1", "v2", 1)])
    arguments = "--items", tmp_path / "*.jsonl", "--labels", labels, "--output", tmp_path / "out"
    said = pairfold("pairs", *arguments, status=1).err
    assert f"'x' is int in {tmp_path}/000.jsonl and text in {tmp_path}/281.jsonl" in said


def test_beams_sink_writes_in_its_temporary_folder_and_renames_to_our_names(tmp_path, monkeypatch):
    import tensorflow as tf

    def plan(name, *records):
        table = pa.table({"record": pa.array(records, BYTES), "references": references.none(len(records))})
        piece = Piece(scratch.in_files([table], str(tmp_path / "pieces")), len(records), 0)
        return FilePlan(0, name, [(piece, 0, len(records))], 0)

    folder, renamed, rename = tmp_path / "r[u]n", {}, FileSystems.rename
    monkeypatch.setattr(
        FileSystems, "rename", lambda old, new: renamed.update(zip(new, old, strict=True)) or rename(old, new)
    )
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        files = pipeline | beam.Create([plan("p/b", b"x", b"yy"), plan("a", b"z")]) | WriteFiles(job_in(folder))
        files | beam.Map(lambda line: (tmp_path / os.path.basename(json.loads(line)[1])).write_text(line))
    assert sorted(renamed) == [str(folder / "a"), str(folder / "p/b")]
    assert all("/beam-temp-" in path and not os.path.exists(path) for path in renamed.values())
    assert list(tf.data.TFRecordDataset(str(folder / "p/b")).as_numpy_iterator()) == [b"x", b"yy"]
    assert json.loads((tmp_path / "b").read_text())[1:4] == ["p/b", 2, (folder / "p/b").stat().st_size]
