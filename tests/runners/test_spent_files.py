import os
from types import SimpleNamespace

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pytest

from beam_pipeline.engine import scratch
from beam_pipeline.engine.grouping import Buckets, GroupTables, Shuffling
from beam_pipeline.engine.steps import FlatMapTables
from beam_pipeline.records.hashing import mix
from beam_pipeline.runners import spent_files
from beam_pipeline.runners.local import LocalRunner

ROWS = 50_000


@pytest.fixture(autouse=True)
def removing_at_once(monkeypatch):
    """So that a file which is removed too early is always missed."""
    remover = SimpleNamespace(submit=lambda function, path: function(path), shutdown=lambda **_: None)
    monkeypatch.setattr(spent_files, "ThreadPoolExecutor", lambda _: remover)


def test_a_file_goes_with_the_last_buffer_that_names_it(tmp_path):
    names = [spent_files.new_name() for _ in range(2)]
    for name in (*names, "other"):
        (tmp_path / name).touch()
    holders = spent_files.Holders(str(tmp_path))
    holders.note(b"one", f"{names[0]} {names[1]} other".encode())
    holders.note(b"one", names[0].encode())
    holders.note(b"two", names[1].encode())
    holders.release(b"one")
    assert set(os.listdir(tmp_path)) == {names[1], "other"}
    holders.release(b"two")
    assert os.listdir(tmp_path) == ["other"]


def test_a_run_keeps_only_the_files_that_a_later_stage_reads(tmp_path):
    (folder := tmp_path / "scratch").mkdir()

    def rehashed(group):
        return (pa.table({"key": mix(each["key"].to_numpy(), 1)}) for each in group[1])

    def note(group, first):
        rows = [sum(map(len, tables)) for tables in (group[1], first)]
        (tmp_path / "seen").write_text(f"{rows} {len(os.listdir(folder))}")

    def shuffled(tables, name):
        return tables | name >> GroupTables(Shuffling(1, str(folder)), lambda: Buckets(1))

    with beam.Pipeline(LocalRunner(1, str(folder))) as pipeline:
        keys = mix(np.arange(ROWS), 0)
        tables = first = pipeline | beam.Impulse() | FlatMapTables(lambda _: [pa.table({"key": keys})])
        for number in range(3):
            tables = shuffled(tables, f"Sort{number}") | f"Hash{number}" >> FlatMapTables(rehashed)
        passed_on = shuffled(tables, "Sort") | "Pass" >> FlatMapTables(lambda group: group[1])
        shuffled(passed_on, "SortedAlready") | beam.Map(note, beam.pvalue.AsIter(first))
        scratch.spill_tables(pipeline, str(folder))
    assert (tmp_path / "seen").read_text() == f"{[ROWS, ROWS]} 2"
