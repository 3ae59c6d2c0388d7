"""`batches`: a split of a dataset, as NumPy arrays."""

import itertools
from collections.abc import Collection, Iterator
from typing import Any

from beam_pipeline.loading import numpy_order
from beam_pipeline.loading.columns import PadTo, Specs
from beam_pipeline.loading.numpy_decode import Decoder
from beam_pipeline.loading.plan import Location, Plan, Schedule, plan_split


def batches(
    path: Location,
    fold: int | str = 0,
    split: str = "train",
    *,
    batch_size: int | None = None,
    shuffle: bool | None = None,
    seed: int = 0,
    epochs: int | None = 1,
    drop_remainder: bool = False,
    pad_to: PadTo = None,
    features: Specs | None = None,
    only: Collection[str] | None = None,
    bucket_by_length: bool = False,
) -> Iterator[dict[str, Any]]:
    """What `load` gives, as an iterator of dicts of NumPy arrays, without importing TensorFlow.

    The arguments are those of `load`. The iterator makes `epochs` passes and is then used up. A seed fixes the shuffled
    order, but not to the one that `load` has.

    Raises:
        PairfoldError: at once for a wrong argument or an incomplete dataset, and for a record that does not fit when
            it is reached.
    """
    shuffle = split == "train" if shuffle is None else shuffle
    schedule = Schedule(batch_size, shuffle, seed, epochs, drop_remainder, bucket_by_length)
    return _iterate(plan_split(path, fold, split, schedule, pad_to, features, only))


def _iterate(plan: Plan) -> Iterator[dict[str, Any]]:
    decoder = Decoder(plan.columns)
    lengths = Decoder([column for column in plan.columns if column.varies]).lengths
    for number in itertools.islice(itertools.count(), plan.schedule.epochs):
        for group in numpy_order.epoch(plan, number, lengths):
            if plan.schedule.batch_size is None:
                yield from decoder.singles(group)
            else:
                yield decoder.batch(group, plan.cloze)
