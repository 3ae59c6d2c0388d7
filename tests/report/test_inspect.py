import gzip
import json
import subprocess
import sys

import pytest
import tensorflow as tf

from beam_pipeline.report import survey
from tests.support import making
from tests.support.running import SAMPLE, pairfold, records
from tests.support.shared import shared

# The counts were made from the files' framing alone.
REAL = [
    ("plain-bert/tf_examples.tfrecord", "none", "Example", 271, 7),
    ("plain-toy/toy.nocompress-tfe-tfrecord-00000-of-00002", "none", "Example", 3, 9),
    ("plain-toy/toy.nocompress-tfe-tfrecord-00001-of-00002", "none", "Example", 1, 9),
    ("gzip-no-suffix/toy.tfe-tfrecord-00000-of-00002", "gzip", "Example", 3, 9),
    ("gzip-no-suffix/toy.tfe-tfrecord-00001-of-00002", "gzip", "Example", 1, 9),
    ("gzip-taxi/data_tfrecord-00000-of-00002.gz", "gzip", "Example", 9988, 18),
    ("gzip-taxi/data_tfrecord-00001-of-00002.gz", "gzip", "Example", 5012, 18),
    ("zlib/test-3.tfr", "zlib", "Example", 1, 2),
    ("zlib/train-7.tfr", "zlib", None, 0, 0),
    ("sequence-audioset/HQ.tfrecord", "none", "SequenceExample", 15, 5),
]


def inspect(*arguments):
    return json.loads(pairfold("inspect", *arguments, "--json").out, parse_constant=pytest.fail)


@pytest.mark.parametrize(("name", "compression", "record", "count", "features"), REAL)
def test_real_files(name, compression, record, count, features):
    path = shared(f"tfrecords/{name}")
    found = inspect(path)
    assert (found["compression"], found["record"], found["records"]) == (compression, record, count)
    assert (found["complete"], found["examined"], len(found["features"])) == (True, count, features)
    assert pairfold("inspect", path).out.startswith(f"{path}: {count:,} {f'tf.{record} ' * bool(count)}record")
    expected = {}
    data = tf.data.TFRecordDataset(path, compression.upper().replace("NONE", ""))
    for raw in next(data.batch(10**4).as_numpy_iterator(), []):
        for key, feature in tf.train.Example.FromString(raw).features.feature.items():
            if kind := feature.WhichOneof("kind"):
                expected.setdefault((key, kind.removesuffix("_list")), []).append(len(getattr(feature, kind).value))
    assert {
        (key, each["type"]): (each["present"], each["min_length"], each["max_length"])
        for key, each in found["features"].items()
        if each["type"] and "sequence" not in each
    } == {key: (len(lengths), min(lengths), max(lengths)) for key, lengths in expected.items()}


def test_what_is_peculiar_to_real_files():
    taxi = inspect(shared("tfrecords/gzip-taxi") / "*.gz")
    assert (taxi["records"], taxi["features"]["company"]["present"]) == (15_000, 15_000 - 3402 - 1738)
    assert taxi["features"]["pickup_census_tract"]["type"] is None
    audio = inspect(shared("tfrecords/sequence-audioset/HQ.tfrecord"))
    steps = audio["features"]["audio_embedding"]
    assert (steps["min_steps"], steps["max_steps"], steps["binary"]) == (10, 10, True)
    assert audio["head"][0]["audio_embedding"] == [[{"bytes": 128}]] * 10
    assert "sequence  <131,072 bytes>" in pairfold("inspect", shared("tfrecords/zlib/test-3.tfr")).out
    assert "is a Parquet file" in pairfold("inspect", shared("tfrecords/parquet/data.parquet"), status=1).err


def test_text_stays_text_and_binary_is_a_size(tmp_path):
    title = "[bold]哦 a title that clears\x1b[2J the screen\r\n\x9b\u202e"
    item = {"t\x1b\nx": title.encode(), "frames": [b"\xff\0", b"ok"], "x": [0.05, float("nan")], "big": 2**63 - 1}
    path = making.write_items(tmp_path / "items", [item] * 5)
    out = pairfold("inspect", path, "--head", 1).out
    assert out.endswith(
        "record 1\n"
        "  big       9223372036854775807\n"
        "  frames    2 × <2 bytes>\n"
        '  t\\x1b\\nx  "[bold]哦 a title that clears\\x1b[2J the screen\\r\\n\\x9b\\u202e"\n'
        "  x         0.05, nan\n"
    )
    assert out.replace("\n", "").isprintable()
    shown = {"t\x1b\nx": [title], "frames": [{"bytes": 2}] * 2, "x": [0.05, "NaN"], "big": [2**63 - 1]}
    assert inspect(path)["head"] == [shown] * 3


def test_a_huge_file_is_read_in_part_and_says_so(tmp_path, monkeypatch):
    path = making.write_items(tmp_path / "items", [{"frames": b"\0" * 100_000}] * 200)
    monkeypatch.setattr(survey, "MAX_LISTS", 20)
    assert "The features are those of the first 10 records." in pairfold("inspect", path).out
    assert inspect(path)["records"] == 200
    monkeypatch.setattr(survey, "MAX_BYTES", 1 << 20)
    out = pairfold("inspect", path).out
    assert "more than 83 tf.Example records" in out
    assert "Only the first 8.3 MB of records were read" in out
    assert not inspect(path)["complete"]


def test_records_of_another_kind_and_features_of_two_types(tmp_path):
    event = tf.compat.v1.Event(wall_time=1.0, file_version="brain.Event:2").SerializeToString()
    found = inspect(making.write_items(tmp_path / "events", [event, b"plain words"]))
    assert found["record"] == "other"
    assert found["head"] == [{"(record)": [{"bytes": len(event)}]}, {"(record)": ["plain words"]}]
    out = pairfold("inspect", making.write_items(tmp_path / "mixed", [{"a": 1}, {"a": 0.5}, event])).out
    assert "Neither tf.Example nor tf.SequenceExample: 1 of 3 records." in out
    assert "float or int64" in out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _: b"id,title\n1,a\n", "is text, not a TFRecord file"),
        (lambda _: gzip.compress(b'{"id": 1}\n'), "is text, not a TFRecord file: inside its gzip"),
        (lambda _: b"\x93NUMPY\x01\x00v\x00{", "is a NumPy array. Expected a TFRecord file"),
        (lambda _: b"version https://git-lfs", "is a Git LFS pointer"),
        (lambda data: data[:-3], "is cut short"),
        (lambda data: data.replace(b"words", b"wards"), "wrong CRC"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_cause(tmp_path, change, cause):
    path = making.write_items(tmp_path / "items.tfrecord", [{"a": b"words"}])
    path.write_bytes(change(path.read_bytes()))
    assert cause in pairfold("inspect", path, status=1).err


def test_wrong_calls(tmp_path):
    assert "has no manifest.json" in pairfold("inspect", tmp_path, status=1).err
    assert "no file matches" in pairfold("inspect", tmp_path / "absent", status=1).err
    assert "--head -1 is out of range" in pairfold("inspect", tmp_path, "--head=-1", status=2).err


def test_a_dataset_with_neither_beam_nor_tensorflow(tmp_path):
    pairfold("pairs", *SAMPLE, "--layout=copies", "--output", tmp_path, "--workers", 1)
    found, train = inspect(tmp_path, "--head", 200), records(tmp_path, 0, "train")
    assert (found["records"], found["folds"][0]["train"]) == (1500, len(train))
    assert [each["title_1"][0] for each in found["head"]] == [each["title_1"][0].decode() for each in train[:200]]
    code = """import sys; from beam_pipeline.cli.main import main
for path in sys.argv[1:]: assert main(["inspect", path]) == 0
print({"apache_beam", "tensorflow"} & set(sys.modules))"""
    out = subprocess.run([sys.executable, "-c", code, tmp_path, SAMPLE[1]], capture_output=True, text=True).stdout
    assert "a pairs dataset of 1,500 tf.Example records" in out
    assert out.endswith("\nset()\n")
