"""Reading a dataset for training, in records a second.

`python -m benchmarks.loading` compares `batches` and `Records` with Hugging Face `datasets` on the exported Parquet. It
needs the environment that `scripts/setup_venv.sh frameworks` makes. `python -m benchmarks.loading load|by-hand DIR`
times one TensorFlow reader on a `video` dataset, for the `loading` suite of `python -m benchmarks`.
"""

import argparse
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import beam_pipeline as pf
from beam_pipeline.cli.terminal import table
from benchmarks import workloads
from benchmarks.workloads import FRAME_VALUES

STEPS, BATCH = 32, 32
FRAMES = ("frame_feature_1", "frame_feature_2")
Reader = Callable[[], Iterable[dict[str, Any]]]


def load(folder: Path) -> Any:
    frames = dict.fromkeys(FRAMES, pf.Raw("float16", (FRAME_VALUES,), steps=STEPS))
    return pf.load(folder, 0, "val", batch_size=BATCH, features=frames)


def by_hand(folder: Path) -> Any:
    import tensorflow as tf

    spec: dict[str, Any] = {"sim": tf.io.FixedLenFeature((), tf.float32)}
    for side in "12":
        spec |= {f"{name}_{side}": tf.io.FixedLenFeature((), tf.string) for name in ("id", "title", "asr_text")}
        spec[f"category_id_{side}"] = tf.io.FixedLenFeature((), tf.int64)
        spec[f"tag_id_{side}"] = tf.io.FixedLenSequenceFeature((), tf.int64, allow_missing=True)
        spec[f"frame_feature_{side}"] = tf.io.FixedLenSequenceFeature((), tf.string, allow_missing=True)

    def parse(record: Any) -> Any:
        parsed = tf.io.parse_single_example(record, spec)
        for name in FRAMES:
            frames = tf.reshape(tf.io.decode_raw(parsed[name][:STEPS], tf.float16), (-1, FRAME_VALUES))
            parsed[f"{name}_length"] = tf.shape(frames)[0]
            parsed[name] = tf.pad(frames, [[0, STEPS - tf.shape(frames)[0]], [0, 0]])
        return parsed

    files = sorted(map(str, folder.glob("folds/0/val-*.tfrecord")))
    records = tf.data.TFRecordDataset(files, num_parallel_reads=tf.data.AUTOTUNE)
    return records.map(parse, num_parallel_calls=tf.data.AUTOTUNE).padded_batch(BATCH).prefetch(tf.data.AUTOTUNE)


def _by_position(folder: Path) -> Iterator[dict[str, Any]]:
    """The calls that a shuffling `DataLoader` makes."""
    records = pf.Records(folder, text=True)
    order = np.random.default_rng(0).permutation(len(records)).tolist()
    return (records.collate(records.__getitems__(order[at : at + BATCH])) for at in range(0, len(order), BATCH))


def _readers(folder: Path, parquet: Path, cache: Path) -> dict[str, Reader]:
    """`datasets` gives plain lists, which is its quickest way to Python values. Ours pad and check checksums too."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    import datasets

    datasets.disable_progress_bars()
    files = sorted(map(str, parquet.glob("train-*.parquet")))
    cached = datasets.Dataset.from_parquet(files, cache_dir=str(cache))  # this copies the data into Arrow files
    streamed = datasets.IterableDataset.from_parquet(files)  # not timed, since the first one takes seconds to make

    def first_epoch() -> Iterator[dict[str, Any]]:
        with tempfile.TemporaryDirectory(dir=cache) as empty:
            yield from datasets.Dataset.from_parquet(files, cache_dir=empty).shuffle(seed=0).iter(BATCH)

    batches = functools.partial(pf.batches, folder, batch_size=BATCH, text=True)
    return {
        "batches, shuffled": lambda: batches(shuffle=True),
        "Records, shuffled": lambda: _by_position(folder),
        "datasets, shuffled, first epoch": first_epoch,
        "datasets, shuffled, from its cache": lambda: cached.shuffle(seed=0, keep_in_memory=True).iter(BATCH),
        "datasets, streamed and shuffled": lambda: streamed.shuffle(0).iter(BATCH),
        "batches, in order": lambda: batches(shuffle=False),
        "datasets, in order, from its cache": lambda: cached.iter(BATCH),
    }


def _timed(reader: Reader) -> tuple[int, float, float]:
    """An epoch's records, its seconds, and its seconds of CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    count = sum(len(batch["sim"]) for batch in reader())
    return count, time.perf_counter() - wall, time.process_time() - cpu


def compare(name: str, folder: Path, share: float, runs: int) -> None:
    """A fifth of the pairs, which is the size of one fold, from the page cache, in one process."""
    print(f"{name}:", flush=True)
    {"video": workloads.video, "text": workloads.text}[name](folder, share)
    dataset, parquet = folder / "dataset", folder / "parquet"
    inputs = {"items": folder / "items.tfrecord", "labels": folder / "label.tsv"}
    expected = pf.build("pairs", **inputs, sample="20%", split_by="none", output=dataset)
    (folder / "items.tfrecord").unlink()
    command = [sys.executable, "-m", "beam_pipeline", "export", str(dataset), "--output", str(parquet)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    readers, count = _readers(dataset, parquet, folder / "cache"), expected["folds"][0]["train"]
    next(pf.batches(dataset))  # so that no reader pays for the imports
    rounds = [[_timed(reader) for reader in readers.values()] for _ in range(runs)]
    rows, ours = [[f"  {count:,} records", "records/s", "records/CPU s", "ratio in CPU"]], None
    for reader_name, readings in zip(readers, zip(*rounds, strict=True), strict=True):
        counts, walls, cpus = zip(*readings, strict=True)
        if set(counts) != {count}:
            raise RuntimeError(f"{reader_name} gave {counts} records, not {count}")
        wall, cpu = statistics.median(walls), statistics.median(cpus)
        ours = ours or cpu
        rows.append([f"  {reader_name}", f"{count / wall:,.0f}", f"{count / cpu:,.0f}", f"{ours / cpu:.2f}"])
    print(table(rows) + "\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reader", nargs="?", choices=("load", "by-hand"))
    parser.add_argument("dataset", nargs="?", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="of the full workloads (default: 1)")
    parser.add_argument("--runs", type=int, default=1, help="the median of so many is shown (default: 1)")
    parser.add_argument("--folder", type=Path, help="for 6 GB of scratch files (default: the system's)")
    flags = parser.parse_args()
    if flags.reader:
        batches = {"load": load, "by-hand": by_hand}[flags.reader](flags.dataset)
        count, seconds, _ = _timed(lambda: batches)
        print(count / seconds)
        return
    for name in ("video", "text"):
        with tempfile.TemporaryDirectory(dir=flags.folder) as folder:
            compare(name, Path(folder), flags.share, flags.runs)


if __name__ == "__main__":
    main()
