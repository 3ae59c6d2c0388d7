"""Sampled wrong answers for `qa`.

Rows are shuffled into blocks by a seeded hash of their question. A block then has every true answer of its questions
and a random sample of each part to draw from, and no worker needs more than one block.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.folds import hashing, parts
from beam_pipeline.folds.parts import Role
from beam_pipeline.folds.wrong_answers import draw_answers
from beam_pipeline.formats import strings
from beam_pipeline.formats.strings import whole
from beam_pipeline.runners import progress
from beam_pipeline.transforms.facts import Facts, summed
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.parcels import Parcel, together
from beam_pipeline.transforms.shuffle import Buckets, by_key, grouped
from beam_pipeline.transforms.streams import Composite, Stream, each, step

SHORT = "not drawn"
# These decide which rows can meet, so a change to either changes the bytes of large datasets.
BLOCK_ROWS, BLOCK_BYTES = 200_000, 64 << 20
_QUESTION, _ANSWER = "input_A", "input_B"


class DrawAnswers(Composite):
    """Gives encoded rows the label 1, and adds `count` rows with the label 0 for each that is not in `test`."""

    def __init__(self, job: Job, count: int, seed: int) -> None:
        super().__init__()
        self._job, self._count, self._seed = job, count, seed

    def expand(self, rows: Stream) -> Stream:
        job = self._job
        if not self._count:
            return rows.then("Label", lambda table: [_labelled(table, 1)])
        keyed = rows.then("Key", _key, job, self._seed)
        weight = summed(each(keyed.rows, "Weigh", _weigh), "Weight", Facts)
        blocks = beam.pvalue.AsSingleton(each(keyed.rows.pipeline | beam.Impulse(), "Blocks", _blocks, weight))
        return step(grouped(keyed.rows, "ByQuestion", job, blocks), "Draw", _draw, self._count, self._seed).after(keyed)


def _labelled(table: pa.Table, label: int) -> pa.Table:
    return table.append_column("label", [np.full(len(table), label)])


def _key(table: pa.Table, job: Job, seed: int) -> Iterator[Parcel]:
    return job.stash.put(by_key(table.append_column("key", [hashing.hash64(whole(table[_QUESTION]), seed)])))


def _weigh(parcel: Parcel) -> Iterator[Facts]:
    table = parcel.table()
    size = sum(int(strings.sizes(whole(table[name])).sum()) for name in (_QUESTION, _ANSWER))
    yield Facts(Counter(rows=len(table), bytes=size))


def _blocks(_: bytes, weight: Facts) -> Iterator[Buckets]:
    yield Buckets.at_least(max(weight.counts["rows"] / BLOCK_ROWS, weight.counts["bytes"] / BLOCK_BYTES), 1)


def _draw(group: tuple[int, Iterable[Parcel]], count: int, seed: int) -> Iterator[Any]:
    """Texts are compared by their ids: two that a model cannot tell apart are the same."""
    progress.report("drawing negatives")
    table = together(parcel.table() for parcel in group[1])
    order, tie = hashing.sort_keys(seed, whole(table[_QUESTION]), whole(table[_ANSWER]))
    ranks = np.lexsort((tie, order))
    table, part = table.take(ranks), table["part"].to_numpy()[ranks]
    questions, answers = (whole(table[name]).dictionary_encode().indices.to_numpy() for name in (_QUESTION, _ANSWER))
    pools = [np.flatnonzero(part == each) for each in np.unique(part) if each != parts.TEST]
    rows, donors = draw_answers(questions, answers, order[ranks], pools, count)
    yield Facts(Counter({SHORT: count * sum(map(len, pools)) - len(rows)}))
    yield _labelled(table, 1)
    for start in range(0, len(rows), len(table)):
        these = slice(start, start + len(table))
        drawn = table.drop_columns([_ANSWER, "role"]).take(rows[these])
        drawn = drawn.append_column(_ANSWER, table[_ANSWER].take(donors[these]))
        yield _labelled(drawn.append_column("role", [np.full(len(drawn), Role.DRAWN, np.int8)]), 0)
