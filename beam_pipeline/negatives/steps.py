"""Adding negatives to folded pairs. A negative is a copy of its positive's label row with another id, joined anew."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.engine.salting import CoGroup
from beam_pipeline.engine.steps import Branches, FlatMapTables, Tables
from beam_pipeline.job import schemas
from beam_pipeline.job.ledger import AddUpCounts
from beam_pipeline.negatives.drawing import Drawing
from beam_pipeline.negatives.grouping import ITEM_BYTES_A_BUCKET, CoGroupBy
from beam_pipeline.negatives.query_steps import Context
from beam_pipeline.negatives.random_steps import DrawAtRandom
from beam_pipeline.negatives.ranked_steps import TakeRanked
from beam_pipeline.negatives.relations import Sources
from beam_pipeline.pairs.join import UsableItems
from beam_pipeline.pairs.origin import Origin
from beam_pipeline.pairs.steps import JoinPairs
from beam_pipeline.records import hashing
from beam_pipeline.splits.gathered_steps import POOL_ZONES
from beam_pipeline.splits.steps import ORIGINALS


def pool_of(items: Mapping[str, Tables], origin: Origin) -> Tables:
    """The items that negatives are drawn from: those of the second side, each once."""
    return items.get("items_2", items.get("items")) | "Pool" >> UsableItems(origin.job, origin.joining)


class AddNegatives(beam.PTransform):
    """From schemas.FOLDED to the same, with the negatives as further pairs or as further sides.

    `labels` are all the label rows that were read, with those that never became pairs. `first_items` are those of
    --items, if any. They and the `pool` have the column MINED, if a feature is mined.
    """

    def __init__(
        self, drawing: Drawing, origin: Origin, labels: Tables, pool: Tables, first_items: Tables | None
    ) -> None:
        super().__init__()
        self._drawing, self._origin = drawing, origin
        self._labels, self._pool, self._first_items = labels, pool, first_items

    @beam.typehints.no_annotations
    def expand(self, folded: Tables) -> Branches:
        origin, drawing, settings = self._origin, self._drawing, self._drawing.settings
        job, ledger, pool, queries = origin.job, origin.ledger, self._pool, self._pool
        so_far = beam.pvalue.AsSingleton(folded.pipeline | "SoFar" >> AddUpCounts(ledger))
        of_split = (next(map(beam.pvalue.AsIter, ledger[tag]), ()) for tag in (ORIGINALS, POOL_ZONES))
        context = Context(drawing, ledger, Sources(beam.pvalue.AsIter(origin.copies), *of_split), so_far)
        if drawing.inline:  # every text is an item, and yet a query is no passage unless some row has it as one
            used = {"items": pool, "keys": folded | "LaterSides" >> FlatMapTables(_later_sides)}
            groups = used | "ByText" >> CoGroupBy(job.shuffling, job.buckets(ITEM_BYTES_A_BUCKET))
            pool = groups | "Passages" >> FlatMapTables(_with_those_keys)
        if settings.mine and drawing.separate_ids:
            queries = self._first_items | "Queries" >> UsableItems(job, origin.joining)
        if settings.ranked:
            rows = folded | TakeRanked(context, self._labels, pool, queries)
        else:
            rows = folded | DrawAtRandom(context, self._labels, pool)
        wider = replace(origin, joining=replace(origin.joining, sides=settings.sides))
        joined: Any = {**origin.items, "labels": rows} | JoinPairs(wider)
        return joined.pairs if settings.tuples or settings.keep_scores else (folded, joined.pairs)


def _later_sides(pairs: pa.Table) -> Iterator[pa.Table]:
    keys = [pairs[f"key_{side}"].to_numpy() for side in schemas.sides_of(pairs)[1:]]
    yield pa.table({"key": np.unique(keys)})


def _with_those_keys(group: CoGroup) -> Iterator[pa.Table]:
    keys = np.sort(np.concatenate([np.zeros(0, np.uint64), *(each["key"].to_numpy() for each in group[1]["keys"])]))
    return (items.filter(hashing.find(keys, items["key"].to_numpy()) >= 0) for items in group[1]["items"])
