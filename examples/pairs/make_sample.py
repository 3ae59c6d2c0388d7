"""Writes items.tfrecord and labels.tsv beside this file: made-up videos, and synthetic similarities between them.

Each video has a hidden vector near that of its topic. Its frames are noisy views of the vector, and a pair's label is
the cosine of the two vectors, so a model can learn the labels from the frames. Most pairs stay within a topic, which
lets `--split-by item` divide the videos while cutting few pairs.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf

SEED, VIDEOS, PAIRS, WIDTH = 7, 600, 1500, 16
TOPICS = {
    "cooking": ["sourdough", "dumplings", "ramen", "tacos", "curry"],
    "sport": ["climbing", "surfing", "table tennis", "cycling", "archery"],
    "music": ["jazz piano", "drumming", "the violin", "beatboxing", "the ukulele"],
    "crafts": ["pottery", "origami", "knitting", "woodturning", "calligraphy"],
    "nature": ["beekeeping", "bonsai", "birdwatching", "stargazing", "tide pools"],
    "games": ["chess", "go", "speedcubing", "pinball", "mahjong"],
}
TITLES = ["{} for beginners", "A week of {}", "Five mistakes in {}", "Why I love {}", "{} in ten minutes"]
SPEECH = ["welcome back, today it is {}", "people keep asking me about {}", "this is the hard part of {}", ""]


def _bytes(values: list[bytes]) -> tf.train.Feature:
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))


def _ints(values: list[int]) -> tf.train.Feature:
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def video(rng: np.random.Generator, id_: str, topic: int, frames: np.ndarray) -> bytes:
    category, place = divmod(topic, 5)
    subject = list(TOPICS.values())[category][place]
    title = rng.choice(TITLES).format(subject)
    features = {
        "id": _bytes([id_.encode()]),
        "tag_id": _ints([100 + topic, *rng.choice(100, rng.integers(0, 5), replace=False)]),
        "category_id": _ints([category]),
        "title": _bytes([(title[0].upper() + title[1:]).encode()]),
        "asr_text": _bytes([rng.choice(SPEECH).format(subject).encode()]),
        "frame_feature": _bytes([frame.astype("<f2").tobytes() for frame in frames]),
    }
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString(deterministic=True)


def draw_pairs(rng: np.random.Generator, topics: np.ndarray) -> list[tuple[int, int]]:
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    while len(pairs) < PAIRS:
        first = int(rng.integers(VIDEOS))
        second = int(rng.choice(np.flatnonzero(topics == topics[first]) if rng.random() < 0.85 else VIDEOS))
        if first != second:
            pairs.setdefault(frozenset((first, second)), (first, second))
    return list(pairs.values())


def main(folder: Path) -> None:
    rng = np.random.default_rng(SEED)
    ids = [f"v{number:04}" for number in range(VIDEOS)]
    centres = rng.normal(size=(sum(map(len, TOPICS.values())), WIDTH))
    topics = rng.permutation(VIDEOS) % len(centres)
    hidden = centres[topics] + rng.uniform(0.2, 1.4, (VIDEOS, 1)) * rng.normal(size=(VIDEOS, WIDTH))
    # Frames show the vector through a fixed distortion, which is what a model has to undo.
    camera = rng.normal(size=(WIDTH, WIDTH)) / WIDTH**0.5 + np.eye(WIDTH)

    with tf.io.TFRecordWriter(str(folder / "items.tfrecord")) as writer:
        for id_, topic, vector in zip(ids, topics, hidden, strict=True):
            frames = vector @ camera + 0.3 * rng.normal(size=(rng.integers(2, 13), WIDTH))
            writer.write(video(rng, id_, int(topic), frames))

    unit = hidden / np.linalg.norm(hidden, axis=1, keepdims=True)
    with open(folder / "labels.tsv", "w", newline="\n") as labels:
        for first, second in draw_pairs(rng, topics):
            similarity = round(max(0.0, float(unit[first] @ unit[second])) * 20) / 20
            labels.write(f"{ids[first]}\t{ids[second]}\t{similarity:.2f}\n")


if __name__ == "__main__":
    main(Path(__file__).parent)
