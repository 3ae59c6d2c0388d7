"""`read`: anyone's TFRecord files, as tf.data."""

from collections.abc import Iterable

import tensorflow as tf

from beam_pipeline.loading import tf_dataset
from beam_pipeline.loading.columns import PadTo, Specs
from beam_pipeline.loading.plan import Location, plan_files
from beam_pipeline.loading.schedule import Schedule


def read(
    files: Location | Iterable[Location],
    features: Specs,
    *,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    epochs: int | None = 1,
    drop_remainder: bool = False,
    pad_to: PadTo = None,
    bucket_by_length: bool = False,
) -> tf.data.Dataset:
    """Files of `tf.Example` or `tf.SequenceExample`, as a `tf.data.Dataset` of dicts.

    Args:
        files: a path, glob or URL, or several. Each file may be plain, gzip or zlib, whatever its name.
        features: a `Dense` or `Raw` for each feature to read.

    The other arguments, and the errors, are those of `load`.
    """
    schedule = Schedule(batch_size, shuffle, seed, epochs, drop_remainder, bucket_by_length)
    return tf_dataset.build(plan_files(files, features, schedule, pad_to))
