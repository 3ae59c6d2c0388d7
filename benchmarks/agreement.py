"""A fingerprint of a set of records that does not depend on their order, their files, or the order of features."""

import sys
from pathlib import Path

import mmh3


def fingerprint(folder: Path, message: str) -> tuple[int, int]:
    """Read with TensorFlow and protobuf, not with pairfold's code."""
    import tensorflow as tf

    kind, count, total = getattr(tf.train, message), 0, 0
    files = [str(path) for path in (*folder.glob("parts/*"), *folder.glob("fold-*"))]
    for batch in tf.data.TFRecordDataset(files).batch(256).as_numpy_iterator():
        total += sum(mmh3.hash128(kind.FromString(record).SerializeToString(deterministic=True)) for record in batch)
        count += len(batch)
    return count, total % 2**128


if __name__ == "__main__":
    print(*fingerprint(Path(sys.argv[1]), sys.argv[2]))
