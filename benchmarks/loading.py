"""Reading a `video` dataset for training. `python -m benchmarks.loading load|by-hand DIR` prints records a second."""

import sys
import time
from pathlib import Path
from typing import Any

import tensorflow as tf

import beam_pipeline as pf
from benchmarks.workloads import FRAME_VALUES

STEPS, BATCH = 32, 32
FRAMES = ("frame_feature_1", "frame_feature_2")


def load(folder: Path) -> Any:
    frames = dict.fromkeys(FRAMES, pf.Raw("float16", (FRAME_VALUES,), steps=STEPS))
    return pf.load(folder, 0, "val", batch_size=BATCH, features=frames)


def by_hand(folder: Path) -> Any:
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


if __name__ == "__main__":
    dataset = {"load": load, "by-hand": by_hand}[sys.argv[1]](Path(sys.argv[2]))
    start = time.perf_counter()
    print(sum(len(batch["sim"]) for batch in dataset) / (time.perf_counter() - start))
