import json
import os
import shutil
from pathlib import Path

import google_crc32c
import pytest

import beam_pipeline as pf
from tests.support.running import digests, manifest, pairfold, records

FORMATS = Path(__file__).with_name("formats")
PART = "parts/fold-1-00000.tfrecord"
LINK = "folds/1/val-00000-of-00001.tfrecord"


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 4
    path.write_bytes(data)


def swap_records(path):
    data = path.read_bytes()
    first = int.from_bytes(data[:8], "little") + 16
    path.write_bytes(data[first:] + data[:first])


def relink(path, target):
    path.unlink()
    path.symlink_to(target)


def miscount(folder):
    found = manifest(folder)
    found["files"][1]["records"] += 1
    (folder / "manifest.json").write_text(json.dumps(found))


def test_a_dataset_of_format_1_opens_whole(dataset):
    assert pairfold("verify", dataset).out.startswith("ok: 8 records")
    rows = [line.split("\t") for line in (FORMATS / "1/labels.tsv").read_text().splitlines()]
    got = [(each["id_1"].decode(), each["id_2"].decode(), float(each["sim"])) for each in pf.batches(dataset, 0, "all")]
    assert sorted(got) == sorted((a, b, float(label)) for a, b, label in rows)
    assert len(list(pf.load(dataset, 1, "val"))) == len(records(dataset, 1, "val")) > 0


def test_todays_build_gives_the_bytes_of_format_1(dataset, tmp_path):
    inputs = ["--items", FORMATS / "1/items.jsonl", "--labels", FORMATS / "1/labels.tsv"]
    pairfold("pairs", *inputs, "--folds", 2, "--output", tmp_path / "again")
    assert digests(tmp_path / "again") == digests(dataset)


def test_the_checksum_covers_the_whole_file(dataset):
    for file in manifest(dataset)["files"]:
        assert file["crc32c"] == f"{google_crc32c.value((dataset / file['path']).read_bytes()):08x}"


def test_a_copy_that_follows_links_is_a_dataset_too(dataset, tmp_path):
    shutil.copytree(dataset, tmp_path / "plain", ignore=shutil.ignore_patterns(".pairfold"))
    assert pairfold("verify", tmp_path / "plain").out.startswith("ok")
    flip(tmp_path / "plain" / LINK, 30)
    assert LINK in pairfold("verify", tmp_path / "plain", status=1).err
    shutil.rmtree(tmp_path / "plain/folds")
    assert len(list(pf.batches(tmp_path / "plain", 0, "all"))) == 8


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: (folder / PART).unlink(), f"{PART} is missing"),
        (lambda folder: os.truncate(folder / PART, 20), f"{PART} is shortened"),
        (lambda folder: flip(folder / PART, 30), f"{PART} is altered"),
        (lambda folder: swap_records(folder / PART), f"{PART} is altered: its CRC-32C"),
        (lambda folder: flip(folder / "schema.pbtxt", 3), "schema.pbtxt is altered"),
        (lambda folder: shutil.copy(folder / PART, folder / "parts/copy"), "parts/copy is extra"),
        (lambda folder: shutil.copy(folder / PART, folder / "folds/0/train-9.tfrecord"), "train-9.tfrecord is extra"),
        (lambda folder: relink(folder / LINK, "nowhere"), f"{LINK} is a broken link"),
        (lambda folder: relink(folder / LINK, "../../parts/fold-0-00000.tfrecord"), f"{LINK} does not lead to {PART}"),
        (lambda folder: (folder / LINK).unlink(), f"{LINK} is missing"),
        (lambda folder: (folder / "parts").unlink(), f"{PART} is missing"),
        (miscount, "records, and the manifest says"),
        (lambda folder: (folder / "manifest.json").unlink(), "not a complete dataset"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "not a pairfold manifest"),
        (lambda folder: (folder / "manifest.json").write_text('{"format": 2}'), "Upgrade pairfold"),
    ],
)
def test_verify_names_what_is_wrong(dataset, harm, message):
    harm(dataset)
    assert message in pairfold("verify", dataset, status=1).err
