"""The steps of random negatives. Each bucket of queries draws for itself, so no worker sees all the pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.dataset.mining import Mining
from beam_pipeline.engine.batching import together, with_columns
from beam_pipeline.engine.salting import CoGroup
from beam_pipeline.engine.steps import Branches, FlatMapTables, FlatMapTo, Tables
from beam_pipeline.job import schemas
from beam_pipeline.job.counts import Counts, Totals
from beam_pipeline.job.ledger import AddUpCounts, FlatMapAndCount
from beam_pipeline.negatives import adding, labelled
from beam_pipeline.negatives.drawing import Drawing
from beam_pipeline.negatives.grouping import again
from beam_pipeline.negatives.plan import LabelFacts, Plan, may_ask, too_short, verdict
from beam_pipeline.negatives.pool import Pool, SavedPool
from beam_pipeline.negatives.query_steps import Context, ends_in, plan_draw, tagged
from beam_pipeline.negatives.random_draw import Draws
from beam_pipeline.negatives.relations import Relations, Sources, WithRelations, things
from beam_pipeline.negatives.settings import NegativeSettings
from beam_pipeline.pairs.copies import Copies
from beam_pipeline.pairs.copy_steps import WithCopies
from beam_pipeline.runners import progress
from beam_pipeline.runners.sizing import with_memory

# Of the things that ran out of their own pairs: their hashes, rows and ends. And all drawn pairs, as their items' ends.
_AGAIN = _SHORT, _ROWS, _ENDS, _CLAIMS = "short", "rows", "ends", "claims"
_GIGABYTES = 8  # of memory for the worker that prepares the pool, which is enough for some 50 million items


@dataclass
class _Drawn(Counts):
    positives: int = 0
    negatives: int = 0
    short: int = 0


class DrawAtRandom(beam.PTransform):
    """From schemas.FOLDED to the label rows of the negatives, or of the tuples."""

    def __init__(self, context: Context, labels: Tables, pool: Tables) -> None:
        super().__init__()
        self._context, self._labels, self._pool = context, labels, pool

    @beam.typehints.no_annotations
    def expand(self, folded: Tables) -> Branches:
        context, ledger, drawing = self._context, self._context.ledger, self._context.drawing
        settings = drawing.settings
        rows = folded | "Rows" >> FlatMapAndCount(ledger, WithCopies(_asking), context.sources.copies, settings)
        groups = {_ROWS: rows, _ENDS: context.ends(self._labels)[0]} | "ByQuery" >> context.by_query()
        plan, sources, _ = plan_draw(groups, context)
        prepare = FlatMapTo(Any, _prepare, plan, drawing, beam.pvalue.AsIter(self._pool), *sources)
        prepare = with_memory(prepare, _GIGABYTES, folded.pipeline)
        pool = beam.pvalue.AsSingleton(folded.pipeline | beam.Impulse() | "PreparePool" >> prepare)

        def draw(*tags: str) -> FlatMapAndCount:
            function = WithRelations(_Draw(drawing), drawing.separate_ids)
            return FlatMapAndCount(ledger, function, *sources, plan, pool, schema=schemas.LABELS, also=tags)

        drawn = [groups | "Draw" >> draw(*() if settings.tuples else _AGAIN)]
        if not settings.tuples:
            short, rows, ends, claims = (ledger.take(tag)[0] for tag in _AGAIN)
            claims = claims | "ClaimsOnShort" >> FlatMapTables(_OfShort(), beam.pvalue.AsIter(short))
            groups = {_ROWS: rows, _ENDS: ends, _CLAIMS: claims} | "ShortByQuery" >> context.by_query()
            drawn.append(groups | "DrawAgain" >> draw())
        totals = folded.pipeline | "Drawn" >> AddUpCounts(ledger)
        sound = totals | "Judge" >> FlatMapAndCount(ledger, _judge, plan, drawing, gives=Any)
        if settings.tuples:
            others = FlatMapAndCount(ledger, _other_rows, beam.pvalue.AsSingleton(sound), settings)
            drawn.append(again(folded, "PairsAgain") | "OtherRows" >> others)
        return tuple(drawn)


def _asking(pairs: pa.Table, copies: Copies, settings: NegativeSettings) -> Iterator[Any]:
    rows, asks = adding.as_rows(pairs), may_ask(pairs, settings)
    rows = rows if settings.tuples else rows.drop_columns(adding.REPLACED)
    rows = rows if asks.all() else rows.filter(asks)
    yield LabelFacts.of_pairs(pairs, settings)
    yield with_columns(rows, key=things(copies, rows["key_1"].to_numpy(), False))


def _prepare(
    _: bytes, plan: Plan | None, drawing: Drawing, items: Iterable[pa.Table], *sources: Iterable[pa.Table]
) -> Iterator[SavedPool | None]:
    relations = Relations(Sources(*sources), drawing.separate_ids)
    yield Pool.of(items, relations, drawing.split.seed).save(drawing.job.work) if plan else None


class _Draw:
    """A worker loads the pool once. A group that has claims is drawn for the second time."""

    _pool: Pool | None = None

    def __init__(self, drawing: Drawing) -> None:
        self._split, self._settings = drawing.split, drawing.settings

    def __call__(self, group: CoGroup, relations: Relations, plan: Plan | None, saved: SavedPool) -> Iterator[Any]:
        if plan is None or not (tables := list(group[1][_ROWS])):
            return
        rows, ends, settings = together(tables), ends_in(group[1]), self._settings
        rows = rows.filter(plan.asks(rows["part"].to_numpy()))
        pool = self._pool = self._pool or saved.load()
        draws = Draws(rows, labelled.hashes_of(ends), pool, relations, self._split, settings)
        draws.draw_own()
        if _CLAIMS in group[1]:
            draws.draw_rest(labelled.hashes_of(labelled.put_together(group[1][_CLAIMS])))
        found = draws.items()
        if not settings.tuples and _CLAIMS not in group[1]:
            queries, (at, place) = rows["key"].to_numpy(), np.nonzero(found >= 0)
            claimed = pool.items.things[found[at, place]]
            yield from tagged(_CLAIMS, labelled.ends(claimed, queries[at], labelled.AVOIDED))
            if len(short := np.unique(queries[found[:, -1] < 0])):
                later = np.isin(queries, short)
                yield from (*tagged(_SHORT, pa.table({"key": short})), *tagged(_ROWS, rows.filter(later)))
                yield from tagged(_ENDS, labelled.of_queries(ends, short))
                rows, found = rows.filter(~later), found[~later]
        yield from self._added(rows.drop_columns("key"), found, pool, plan)

    def _added(self, rows: pa.Table, found: np.ndarray, pool: Pool, plan: Plan) -> Iterator[Any]:
        settings, short = self._settings, found[:, -1] < 0
        found[short & settings.tuples] = -1
        at, place = np.nonzero(found >= 0)
        negatives = pa.table({"id": pool.items.ids.take(found[at, place]), "place": place})
        progress.report("drawing negatives", len(rows), "rows")
        yield _Drawn(len(rows), len(at), int(short.sum()))
        if settings.tuples:
            yield from adding.as_tuples(rows, at, negatives, settings)
        else:
            yield from adding.as_pairs(rows, at, negatives, plan, settings)


class _OfShort:
    """Keeps the claims that concern a thing that ran short."""

    _short: np.ndarray | None = None

    def __call__(self, claims: pa.Table, short: Iterable[pa.Table]) -> Iterator[pa.Table]:
        if self._short is None:
            self._short = np.concatenate([np.zeros(0, np.uint64), *(each["key"].to_numpy() for each in short)])
        if len(self._short):
            yield labelled.of_queries(claims, self._short)


def _judge(totals: Totals, plan: Plan | None, drawing: Drawing) -> Iterator[Counts | bool]:
    """Gives whether the run may go on."""
    drawn = totals[_Drawn]
    mining = Mining("random", drawn.positives, drawn.negatives, drawn.short)
    yield from verdict(mining, plan, drawing) if plan else ()
    yield plan is not None and not too_short(mining, drawing.settings)


def _other_rows(pairs: pa.Table, sound: bool, settings: NegativeSettings) -> Iterator[Any]:
    """With --tuples, the rows that asked for no negatives."""
    rows = adding.as_rows(pairs)
    if sound:
        others, none = rows.filter(~may_ask(rows, settings)), adding.NEGATIVES.empty_table()
        yield from adding.as_tuples(others, np.zeros(0, np.int64), none, settings)
    else:
        yield adding.without_negatives(rows, settings)
