"""A fingerprint of a set of records that does not depend on their order, their files, or the order of features."""

import functools
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mmh3

_WORTH_SHARING = 100e6  # bytes. Each process takes seconds to import TensorFlow


def _of_file(path: Path, message: str) -> tuple[int, int]:
    """Read with TensorFlow and protobuf, not with pairfold's code."""
    import tensorflow as tf

    kind, count, total = getattr(tf.train, message), 0, 0
    for batch in tf.data.TFRecordDataset(str(path)).batch(256).as_numpy_iterator():
        total += sum(mmh3.hash128(kind.FromString(record).SerializeToString(deterministic=True)) for record in batch)
        count += len(batch)
    return count, total


def fingerprint(folder: Path, message: str) -> tuple[int, int]:
    files = [*folder.glob("parts/*"), *folder.glob("fold-*")]
    is_small = sum(file.stat().st_size for file in files) < _WORTH_SHARING
    with ProcessPoolExecutor(1 if is_small else None) as pool:
        counts, totals = zip(*pool.map(functools.partial(_of_file, message=message), files), strict=True)
    return sum(counts), sum(totals) % 2**128


if __name__ == "__main__":
    print(*fingerprint(Path(sys.argv[1]), sys.argv[2]))
