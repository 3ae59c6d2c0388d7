"""Running the command, and reading what it wrote with TensorFlow's own parser."""

import contextlib
import hashlib
import io
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from beam_pipeline.cli.main import main
from tests.support.shared import ROOT

SAMPLE = ["--items", ROOT / "examples/pairs/items.tfrecord", "--labels", ROOT / "examples/pairs/labels.tsv"]
COMMAND = [sys.executable, "-m", "beam_pipeline"]


class Result(NamedTuple):
    status: int
    out: str
    err: str


def pairfold(*arguments, status=0):
    """In this process, which is quick. Use `in_process_of_its_own` for more than one worker: they are forked."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        result = Result(main([str(each) for each in arguments]), out.getvalue(), err.getvalue())
    assert result.status == status, result.err
    return result


def in_process_of_its_own(*arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


def manifest(folder):
    return json.loads((Path(folder) / "manifest.json").read_text())


def digests(folder):
    """Each data file's path and hash."""
    paths = [file["path"] for file in manifest(folder)["files"]]
    return {path: hashlib.sha256((Path(folder) / path).read_bytes()).hexdigest() for path in paths}


def raw_records(folder, fold=0, split=None):
    """The serialized records of a split, or of all the fold's splits, through TensorFlow's reader."""
    import tensorflow as tf

    found = manifest(folder)
    splits = found["folds"][fold]["splits"]
    paths = [str(Path(folder) / path) for name in ([split] if split else splits) for path in splits[name]]
    data = tf.data.TFRecordDataset(paths, "GZIP" if found["compression"] == "gzip" else "") if paths else None
    return [record for batch in data.batch(4096).as_numpy_iterator() for record in batch] if paths else []


def as_dict(example):
    """An Example's features as lists."""
    return {
        name: list(getattr(feature, kind).value) if (kind := feature.WhichOneof("kind")) else []
        for name, feature in example.features.feature.items()
    }


def records(folder, fold=0, split=None):
    import tensorflow as tf

    return [as_dict(tf.train.Example.FromString(record)) for record in raw_records(folder, fold, split)]
