"""The steps that random and ranked negatives share: the label rows are grouped by query, and the draw is planned."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.engine.batching import in_slices
from beam_pipeline.engine.grouping import Buckets
from beam_pipeline.engine.salting import CoGroup
from beam_pipeline.engine.steps import FlatMapTables, Tables
from beam_pipeline.errors import DataError
from beam_pipeline.job import schemas
from beam_pipeline.job.counts import Counts, Failure, Totals
from beam_pipeline.job.job import LINE_BITS
from beam_pipeline.job.ledger import AddUpCounts, FlatMapAndCount, Ledger
from beam_pipeline.negatives import chains, labelled
from beam_pipeline.negatives.drawing import Drawing
from beam_pipeline.negatives.grouping import ITEM_BYTES_A_BUCKET, CoGroupBy
from beam_pipeline.negatives.plan import LabelFacts, Plan, positive
from beam_pipeline.negatives.relations import Sources, things
from beam_pipeline.pairs.copies import Copies
from beam_pipeline.pairs.copy_steps import WithCopies
from beam_pipeline.pairs.join import JoinCounts
from beam_pipeline.pairs.lookup import with_keys
from beam_pipeline.pairs.settings import ROLES
from beam_pipeline.runners import progress

_LABEL_BYTES_A_BUCKET = 6 << 20
_RUN_BYTES_A_BUCKET = 8 << 20
_Check: TypeAlias = Callable[..., Iterable[Counts]]
_MATCHED, _CLUSTERS = "matched", "clusters"


@dataclass(frozen=True)
class Context:
    """What the steps are built from. `sources` and `so_far`, the Totals of the steps before these, are side inputs."""

    drawing: Drawing
    ledger: Ledger
    sources: Sources
    so_far: beam.pvalue.AsSingleton

    def by_query(self) -> CoGroupBy:
        """For tables whose `key` is the thing of a query."""
        job, settings = self.drawing.job, self.drawing.settings

        def buckets() -> Buckets:
            # Each negative takes about a fifth of the memory that its positive does.
            count = job.input_bytes(*ROLES) * (0.8 + settings.negatives / 5) / _LABEL_BYTES_A_BUCKET
            count += job.input_bytes("candidates") / _RUN_BYTES_A_BUCKET
            count += job.input_bytes() / ITEM_BYTES_A_BUCKET if settings.mine else 0  # rows carry their query's value
            return Buckets.at_least(count, job.shuffling.workers)

        return CoGroupBy(job.shuffling, buckets)

    def ends(self, labels: Tables) -> tuple[Tables, Tables]:
        """The ENDS of all label rows; and for ranked negatives, the `key` of each item that matches a `query`."""
        arguments = self.sources.copies, self.so_far, self.drawing
        step = FlatMapAndCount(self.ledger, WithCopies(_ends), *arguments, also=[_MATCHED])
        return labels | "Keys" >> FlatMapTables(_keys) | "Ends" >> step, self.ledger.take(_MATCHED)[0]


class Planned(NamedTuple):
    """Side inputs."""

    plan: beam.pvalue.AsSingleton  # a Plan, or None
    sources: Sources  # with the clusters
    totals: beam.pvalue.AsSingleton


def plan_draw(groups: beam.PCollection, context: Context, check: _Check | None = None, *arguments: Any) -> Planned:
    """From CoGroups by query, with their "ends".

    `check(totals, plan, drawing, *arguments)` may add to the summary, or raise a DataError.
    """
    ledger, drawing = context.ledger, context.drawing
    # One output holds both kinds of tables, since Flink's optimizer walks every path through a job's graph.
    graph = groups | "Graph" >> FlatMapAndCount(ledger, _graph, drawing)
    totals = groups.pipeline | "Counted" >> AddUpCounts(ledger)
    arguments = beam.pvalue.AsIter(graph), *arguments
    plan = totals | "Plan" >> FlatMapAndCount(ledger, _plan, drawing, check, *arguments, also=[_CLUSTERS], gives=Any)
    sources = context.sources._replace(clusters=beam.pvalue.AsIter(*ledger.take(_CLUSTERS)))
    return Planned(beam.pvalue.AsSingleton(plan), sources, beam.pvalue.AsSingleton(totals))


def _keys(rows: pa.Table) -> Iterator[pa.Table]:
    """Only these columns go on, since a runner holds a step's input while it waits for a side input."""
    rows = with_keys(rows)
    needed = ("label", "role", "row", schemas.MAYBE_HEADER)
    yield rows.select([name for name in rows.column_names if name in needed or name.startswith("key_")])


def _ends(rows: pa.Table, copies: Copies, so_far: Totals, drawing: Drawing) -> Iterator[Any]:
    settings, separate_ids = drawing.settings, drawing.separate_ids
    if schemas.MAYBE_HEADER in rows.column_names:  # such a row counts only if the join made a pair of it
        files = pa.array(sorted(so_far[JoinCounts].headless), pa.int64())
        is_data = pc.is_in(pc.shift_right(rows["row"], LINE_BITS), files)
        rows = rows.filter(pc.or_(pc.invert(rows[schemas.MAYBE_HEADER].fill_null(False)), is_data))
    yield LabelFacts.of_labels(rows, settings)
    matches = positive(rows, settings)
    # Two tables may use one id for one thing, and a random draw loses nothing by avoiding the reverse of a row.
    yield labelled.ends_of(rows, matches, copies, separate_ids, separate_ids and not settings.ranked)
    if settings.ranked and matches.any():
        first, second = (rows[f"key_{side}"].to_numpy()[matches] for side in (1, 2))
        for query, item in [(first, second), (second, first)][: 2 - separate_ids]:
            yield beam.pvalue.TaggedOutput(_MATCHED, pa.table({"key": item, "query": things(copies, query, False)}))


def tagged(tag: str, table: pa.Table) -> Iterator[beam.pvalue.TaggedOutput]:
    """The table in slices, for an output other than the main one."""
    return (beam.pvalue.TaggedOutput(tag, each) for each in in_slices(table))


def ends_in(group: Mapping[str, Iterable[pa.Table]]) -> pa.Table:
    return labelled.put_together([*group["ends"], *group.get("contents", ())])


def _graph(group: CoGroup, drawing: Drawing) -> Iterator[Any]:
    if drawing.settings.chains != "no":
        named, chained, matches = chains.graph_of(labelled.put_together(group[1]["ends"]))
        yield from (named, *in_slices(chained), *in_slices(matches))


def _plan(
    totals: Totals,
    drawing: Drawing,
    check: _Check | None,
    graph: Iterable[pa.Table],
    *arguments: Any,
) -> Iterator[Any]:
    if totals[Failure].text:
        yield None
        return
    try:
        plan = Plan.of(totals, drawing)
        totals[chains.Named].check()
        yield from check(totals, plan, drawing, *arguments) if check else ()
    except DataError as refusal:
        yield from (Failure(str(refusal)), None)
        return
    progress.report("following the matches")
    chained = (each for each in graph if "items" in each.column_names)
    matches = (each for each in graph if "other" in each.column_names)
    found, clusters = chains.chain(chained, matches, totals[chains.Named].items, drawing.settings.chains)
    yield from (beam.pvalue.TaggedOutput(_CLUSTERS, each) for each in clusters)
    plan = replace(plan, chained=found)
    yield from (plan, plan.notes(totals[LabelFacts], drawing.settings))
