"""When a manifest or a card appears, all that it vouches for is on the disk, and by the end so is it."""

import os
from pathlib import Path

import apache_beam as beam
import pytest

import beam_pipeline as pf
from tests.support.running import SAMPLE, pairfold


class Disk:
    """What would outlast a power cut: the files that were flushed, and the names that a folder had when it was."""

    def __init__(self, monkeypatch, top):
        self.top, self.files, self.names, self.commits = top, set(), set(), 0
        fsync, replace = os.fsync, os.replace

        def flushing(descriptor):
            fsync(descriptor)
            self.files.add(inode := os.fstat(descriptor).st_ino)
            if os.path.isdir(descriptor):
                self.names |= {(inode, each.name, each.inode()) for each in os.scandir(descriptor)}

        def replacing(source, target):
            replace(source, target)
            for out in top.glob("*/out"):
                if Path(target) in (out / "manifest.json", out / "README.md", out / ".pairfold/current"):
                    self.commits += 1
                    assert self.lost(out) <= {Path(target)}

        monkeypatch.setattr(os, "fsync", flushing)
        monkeypatch.setattr(os, "replace", replacing)

    def lost(self, out):
        found = [out.parent, out, *out.rglob("*")]
        found = [path for path in found if not {"work", "lock", "journal.json"} & set(path.parts[-4:])]
        unnamed = {p for p in found if (p.parent.stat().st_ino, p.name, p.lstat().st_ino) not in self.names}
        return unnamed | {p for p in found if not p.is_symlink() and p.is_file() and p.stat().st_ino not in self.files}


@pytest.fixture
def out(tmp_path, monkeypatch):
    disk = Disk(monkeypatch, tmp_path)
    yield (folder := tmp_path / "new/out")
    assert disk.commits and disk.lost(folder) == set()


@pytest.mark.parametrize("layout", ["parts", "plain", "copies"])
def test_a_first_build(out, layout):
    pairfold("pairs", *SAMPLE, "--folds", 2, "--layout", layout, "--workers", 1, "--output", out)


def test_a_copy_and_its_replacement(dataset, out):
    for _ in range(2):
        pairfold("copy", dataset, out, "--overwrite")


def test_an_export(dataset, out):
    pairfold("export", dataset, "--output", out)


@pytest.mark.usefixtures("quick_beam")
def test_ones_own_pipeline(out):
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        items = pipeline | "Items" >> beam.Create([{"id": "a", "x": 1}, {"id": "b", "x": 2}])
        labels = pipeline | "Labels" >> beam.Create([("a", "b", 1.0)] * 5)
        {"items": items, "labels": labels} | pf.JoinPairs() | pf.AssignFolds() | pf.WriteDataset(out)
