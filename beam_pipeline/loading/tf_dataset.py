"""A plan as a tf.data pipeline: read, shuffle, group, decode, repeat."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from beam_pipeline import storage
from beam_pipeline.loading import tf_decode
from beam_pipeline.loading.plan import Plan
from beam_pipeline.loading.tf_decode import Tensor

Dataset: TypeAlias = Any
_READ_BUFFER = 1 << 18


def build(plan: Plan) -> Dataset:
    schedule, columns = plan.schedule, plan.columns
    records = _counted(_records(plan), plan.records)
    groups = _bucketed(plan, records) if schedule.bucket_by_length else records.batch(plan.group, plan.drops_remainder)
    parallel = {"num_parallel_calls": tf.data.AUTOTUNE, "deterministic": True} if _is_native(plan) else {}
    count = plan.records
    if schedule.batch_size is None:
        rows = groups.map(_traced(lambda group: tf_decode.decode(columns, group)), **parallel).unbatch()
        epoch = rows.map(_traced(lambda row: tf_decode.single(columns, row)))
    else:
        epoch = groups.map(_traced(lambda group: tf_decode.batch(columns, group, plan.cloze)), **parallel)
        count = count and (count // plan.group if plan.drops_remainder else -(-count // plan.group))
    epochs = _counted(epoch, count).repeat(schedule.epochs)
    return epochs.prefetch(2) if _is_native(plan) else _in_foreground(epochs)


def _is_native(plan: Plan) -> bool:
    """Whether TensorFlow's own reader will do.

    It needs no Python, but lacks object stores, and takes a file cut inside a record's header for a whole one. So it
    reads only local files whose size and count a manifest vouches for.
    """
    return plan.records is not None and all(storage.is_local(source.file.path) for source in plan.sources)


def _in_foreground(dataset: Dataset) -> Dataset:
    """A background thread that calls our reader while the interpreter exits can hang the process."""
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return dataset.with_options(options)


def _traced(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """No Python here branches on a tensor, and AutoGraph would spend seconds finding that out."""
    return tf.autograph.experimental.do_not_convert(function)


def _counted(dataset: Dataset, count: int | None) -> Dataset:
    """Gives `len()` and Keras the size of an epoch, and makes another size an error."""
    return dataset if count is None else dataset.apply(tf.data.experimental.assert_cardinality(count))


def _records(plan: Plan) -> Dataset:
    if not plan.sources:
        return tf.data.Dataset.from_tensor_slices(tf.constant([], tf.string))
    open_file = _traced(_opener(plan))
    if not plan.schedule.shuffle:
        return tf.data.Dataset.range(len(plan.sources)).flat_map(open_file)
    lanes = plan.lanes()
    mixing_seed, buffer_seed, *lane_seeds = _seeds(plan, len(lanes) + 3)[1:]
    opened = [
        tf.data.Dataset.from_tensor_slices(np.array(files, np.int64)).shuffle(len(files), seed).flat_map(open_file)
        for (files, _), seed in zip(lanes, lane_seeds, strict=True)
    ]
    # sample_from_datasets does the same, but calls a function for each record.
    logits = np.log([[share for _, share in lanes]])
    keys = tf.data.Dataset.random(mixing_seed, rerandomize_each_iteration=True).batch(2)
    choices = keys.map(_traced(lambda key: tf.random.stateless_categorical(logits, 1024, key)[0])).unbatch()
    mixed = tf.data.Dataset.choose_from_datasets(opened, choices, stop_on_empty_dataset=False)
    return mixed.shuffle(plan.buffer_records, buffer_seed)


def _seeds(plan: Plan, count: int) -> list[int]:
    """Stages that shared a seed would make related choices."""
    return (np.random.SeedSequence(int(plan.schedule.seed)).generate_state(count) >> 1).tolist()


def _opener(plan: Plan) -> Callable[[Tensor], Dataset]:
    """From a file's position to its records."""
    sources, size = plan.sources, plan.block_bytes
    if _is_native(plan):
        paths = tf.constant([source.file.path for source in sources])
        compression = "GZIP" if sources[0].compression == "gzip" else ""
        buffer = 0 if plan.record_bytes > _READ_BUFFER // 8 else _READ_BUFFER  # for large records it only adds a copy
        return lambda index: tf.data.TFRecordDataset(paths[index], compression, buffer)

    def blocks(index: int) -> Iterator[Any]:
        # An object array, since NumPy's own strings lose trailing zero bytes.
        return (np.fromiter(block, object, len(block)) for block in sources[index].blocks(size))

    spec = tf.TensorSpec([None], tf.string)
    return lambda index: tf.data.Dataset.from_generator(blocks, args=(index,), output_signature=spec).unbatch()


def _bucketed(plan: Plan, records: Dataset) -> Dataset:
    lists = [column for column in plan.columns if column.varies]

    def sort(pool: Tensor) -> Tensor:
        if plan.drops_remainder:  # before sorting, or the longest records would always be the ones to go
            pool = pool[: tf.size(pool) // plan.group * plan.group]
        sizes = tf.stack(tf_decode.lengths(lists, pool))
        return tf.gather(pool, tf.argsort(tf.reduce_max(sizes, 0) * 2**31 + tf.reduce_sum(sizes, 0), stable=True))

    pools = records.batch(plan.group * plan.pool_batches).map(_traced(sort))
    groups = pools.unbatch().batch(plan.group, plan.drops_remainder)
    return groups.shuffle(plan.pool_batches, _seeds(plan, 1)[0]) if plan.schedule.shuffle else groups
