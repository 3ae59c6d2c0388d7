"""One epoch's serialized records, shuffled and grouped in plain Python."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from beam_pipeline.formats.strings import Array
from beam_pipeline.loading.plan import BUFFER_BYTES, RECORD_OVERHEAD, Plan

Lengths = Callable[[list[bytes]], list[Array]]


def epoch(plan: Plan, number: int, lengths: Lengths) -> Iterator[list[bytes]]:
    """Groups of records. `lengths` measures their lists, for `bucket_by_length`."""
    rng = random.Random(f"{plan.schedule.seed}:{number}")
    records = _buffered(_mixed(plan, rng), rng) if plan.schedule.shuffle else _in_turn(plan, range(len(plan.sources)))
    pool_size = plan.group * (plan.pool_batches if plan.schedule.bucket_by_length else 1)
    while pool := list(itertools.islice(records, pool_size)):
        if plan.drops_remainder:  # before sorting, or the longest records would always be the ones to go
            del pool[len(pool) - len(pool) % plan.group :]
        if plan.schedule.bucket_by_length and pool:
            sizes = np.stack(lengths(pool))
            pool = [pool[index] for index in np.lexsort((sizes.sum(axis=0), sizes.max(axis=0)))]
        groups = [pool[start : start + plan.group] for start in range(0, len(pool), plan.group)]
        if plan.schedule.shuffle:
            rng.shuffle(groups)
        yield from groups


def _in_turn(plan: Plan, indices: Iterable[int]) -> Iterator[bytes]:
    size = plan.block_bytes
    return itertools.chain.from_iterable(block for index in indices for block in plan.sources[index].blocks(size))


def _mixed(plan: Plan, rng: random.Random) -> Iterator[bytes]:
    shares = {_in_turn(plan, rng.sample(files, len(files))): share for files, share in plan.lanes()}
    while shares:
        for lane in rng.choices(list(shares), list(shares.values()), k=1024):
            if (record := next(lane, None)) is None:
                del shares[lane]
                break
            yield record


def _buffered(records: Iterator[bytes], rng: random.Random) -> Iterator[bytes]:
    buffer, held = [], 0
    for record in records:
        buffer.append(record)
        held += len(record) + RECORD_OVERHEAD
        while held > BUFFER_BYTES:
            place = rng.randrange(len(buffer))
            buffer[place], buffer[-1] = buffer[-1], buffer[place]
            held -= len(buffer[-1]) + RECORD_OVERHEAD
            yield buffer.pop()
    rng.shuffle(buffer)
    while buffer:
        yield buffer.pop()
