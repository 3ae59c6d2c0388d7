"""How items' values reach their records: on any number of sides, from any number of files, and past the page cache."""

import os
import random
import signal
import subprocess
import sys

import pytest

from beam_pipeline.engine import page_cache, salting
from beam_pipeline.job.job import Job
from beam_pipeline.pairs import read_items
from beam_pipeline.records import splice, tfrecord
from tests.support.making import write_items, write_rows
from tests.support.running import digests, manifest, pairfold, records

# With a suffix of two digits, the lengths of some names and entries take a further byte.
ITEMS = [
    {
        "id": b"v%d" % at,
        "text": b"_2\x12" * 30 + b"." * (at % 40),
        "n" * 125: [at],
        "vec": [at / 2] * (at % 4 * 200 + 1),
    }
    for at in range(160)
]
POSITIVES = [(f"v{at}", f"v{at + 80}", 1) for at in range(12)]


def as_lists(item, suffix):
    return {name + suffix: value if isinstance(value, list) else [value] for name, value in item.items()}


def build(folder, items, *flags, status=0):
    labels = write_rows(folder / "labels.tsv", POSITIVES)
    flags = (*flags, "--overwrite")
    return pairfold("pairs", "--items", items, "--labels", labels, *flags, "--output", folder / "out", status=status)


@pytest.mark.parametrize(("negatives", "values"), [(21, "by offset"), (10, "carried"), (10, "by span")])
@pytest.mark.local_runner
def test_every_side_of_a_tuple_has_its_item_under_its_own_names(tmp_path, monkeypatch, negatives, values):
    suffixes, renamed = set(), splice.renamed
    monkeypatch.setattr(splice, "renamed", lambda *given: suffixes.update(given[1]) or renamed(*given))
    monkeypatch.setattr(salting, "ROW_BYTES", 20_000)
    if values == "carried":
        monkeypatch.setattr(page_cache, "limit", lambda workers: 0)
    if values == "by span":
        monkeypatch.setattr(Job, "reads_by_offset", False)
    build(tmp_path, write_items(tmp_path / "items", ITEMS), "--split-by", "none", "--tuples", "--negatives", negatives)
    assert suffixes == {"_1", "_2", "_10"}
    found = records(tmp_path / "out")
    assert sorted((*each["id_1"], *each["id_2"]) for each in found) == sorted(
        (a.encode(), b.encode()) for a, b, _ in POSITIVES
    )
    for record in found:
        expected = {"sim": [1.0]}
        for side in range(1, negatives + 3):
            expected |= as_lists(ITEMS[int(record[f"id_{side}"][0][1:])], f"_{side}")
        assert record == expected


@pytest.mark.local_runner
def test_values_are_saved_once_while_there_is_room_and_then_carried(tmp_path, monkeypatch):
    rng, saved, save = random.Random(0), [], Job.save_values
    items = write_items(tmp_path / "items", [{"id": b"v%d" % at, "vec": rng.randbytes(1500)} for at in range(400)])

    def noted(job, *chunks, **more):
        saved[-1] += sum(map(len, chunks))
        return save(job, *chunks, **more)

    monkeypatch.setattr(Job, "save_values", noted)
    monkeypatch.setattr(tfrecord.read_blocks, "__defaults__", (None, 0, None, 20_000, False))
    monkeypatch.setattr(read_items, "_SMALL_BLOCK", 0)
    outputs = []
    for room in (10**7, 300_000, 0):
        monkeypatch.setattr(page_cache, "limit", lambda workers, room=room: room)
        saved.append(0)
        build(tmp_path, items)
        outputs.append(digests(tmp_path / "out"))
    assert outputs[0] == outputs[1] == outputs[2]
    assert 600_000 < saved[0] < 700_000 and 200_000 < saved[1] <= 300_000 and saved[2] == 0


MAPPING_THE_INPUT = """
import multiprocessing, os, sys
from beam_pipeline.cli.main import main
from beam_pipeline.pairs import read_items
from beam_pipeline.records import references
read_items._SMALLEST_MAPPED, gather, items = 0, references.gather, sys.argv[3]
flags = [*sys.argv[1:], "--workers=2"]
assert main([*flags, "--output=whole"]) == 0
# Only one worker goes on. A second, which maps the file after the cut, would report it before the signal comes.
first, fill = multiprocessing.Lock(), references.Filler.fill
references.Filler.fill = lambda *given: first.acquire() and fill(*given)
references.gather = lambda *given: os.truncate(items, 0) or gather(*given)
sys.exit(main([*flags, "--output=cut"]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the workers must inherit the patches")
def test_workers_map_an_input_and_one_that_is_cut_short_meanwhile_is_named(tmp_path):
    rng = random.Random(0)
    items = write_items(tmp_path / "items", [{"id": b"v%d" % at, "vec": rng.randbytes(1500)} for at in range(400)])
    build(tmp_path, items)
    command = [sys.executable, "-c", MAPPING_THE_INPUT, "pairs", "--items", items, "--labels", tmp_path / "labels.tsv"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"PAIRFOLD_DEBUG": "1"}
    )
    assert digests(tmp_path / "whole") == digests(tmp_path / "out")
    assert done.returncode == 1 and f"error: {items} changed during the run" in done.stderr
    assert f"killed by signal {signal.SIGBUS:d}" in done.stderr and not (tmp_path / "cut").exists()


@pytest.mark.parametrize(
    ("listing", "name"), [("0::/a/b", "a/memory.max"), ("3:cpu:/\n4:memory:/a/b", "memory/a/memory.limit_in_bytes")]
)
def test_a_containers_limit_counts_as_its_memory(tmp_path, listing, name):
    assert page_cache.memory(tmp_path / "none") == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    files = {"proc/self/cgroup": listing, f"sys/fs/cgroup/{name}": "5000000\n", "sys/fs/cgroup/a/b/memory.max": "max\n"}
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert page_cache.memory(tmp_path) == 5_000_000


def in_files(folder, items):
    (folder / "items").mkdir()
    for at, item in enumerate(items):
        write_items(folder / f"items/{at:03d}", [item])
    return folder / "items"


def test_a_file_for_each_item_gives_the_same_dataset(tmp_path):
    build(tmp_path, write_items(tmp_path / "one", ITEMS))
    expected = digests(tmp_path / "out"), manifest(tmp_path / "out")["features"]
    build(tmp_path, in_files(tmp_path, ITEMS))
    assert (digests(tmp_path / "out"), manifest(tmp_path / "out")["features"]) == expected


def test_a_fault_among_small_files_is_told_of_its_own_file(tmp_path):
    folder = in_files(
        tmp_path, [*ITEMS[:100], {"id": b"odd", "late": [1]}, {"id": b"odder", "late": [1.5]}, ITEMS[100]]
    )
    assert f"is float in {folder}/101 and int64 in {folder}/100" in build(tmp_path, folder, status=1).err
    write_items(folder / "101", [{"name": b"odder"}])
    said = build(tmp_path, folder, status=1).err
    assert f"{folder}/101:1" in said and "can name one of: name\n" in said
    write_items(folder / "101", [b"\xff\xff"])
    assert f"{folder}/101: the record at byte 0 is not a tf.Example" in build(tmp_path, folder, status=1).err
