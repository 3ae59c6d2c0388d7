"""CheckLabels, which counts contradictions in one narrow shuffle, and conflicts.jsonl."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.conflicts import find, repeats
from beam_pipeline.conflicts.find import MOST_LISTED, ConflictCounts
from beam_pipeline.conflicts.settings import Judging
from beam_pipeline.conflicts.wording import NAME
from beam_pipeline.engine.batching import in_slices, together, with_columns
from beam_pipeline.engine.grouping import Group, GroupTables
from beam_pipeline.engine.steps import FlatMapTables, Tables
from beam_pipeline.job import rejects
from beam_pipeline.job.counts import RowCounts, Totals
from beam_pipeline.job.job import Job
from beam_pipeline.job.ledger import COUNTS, FlatMapAndCount, Ledger
from beam_pipeline.pairs.origin import Origin
from beam_pipeline.pairs.settings import ROLES
from beam_pipeline.records import encode, strings
from beam_pipeline.records.strings import whole

_LABEL_BYTES_A_BUCKET = 8 << 20
_DECIDED = "decided"


class CheckLabels(beam.PTransform):
    """Enters the contradictions of schemas.PAIRS in their ledger, and gives the pairs that --duplicate-labels keeps."""

    def __init__(self, origin: Origin, judging: Judging) -> None:
        super().__init__()
        self._origin, self._judging = origin, judging

    def expand(self, pairs: Tables) -> Tables:
        job, ledger, judging, own = self._origin.job, self._origin.ledger, self._judging, Ledger()
        buckets = job.buckets(_LABEL_BYTES_A_BUCKET, *ROLES)
        rows = pairs | "Keys" >> FlatMapTables(lambda table: [repeats.keyed(table, judging.separate_ids)])
        step = FlatMapAndCount(own, _in_bucket, buckets, judging, also=[NAME, *[_DECIDED] * bool(judging.duplicates)])
        to_chain = rows | "ByPair" >> GroupTables(job.shuffling, buckets) | "Compare" >> step
        known = map(beam.pvalue.AsIter, (*own[COUNTS], to_chain, self._origin.copies))
        once = pairs.pipeline | beam.Impulse()
        ledger.enter(NAME, once | "Chain" >> FlatMapAndCount(ledger, _in_clusters, judging, *known))
        ledger.enter(NAME, *own[NAME])
        if not judging.duplicates:
            return pairs
        decided = map(beam.pvalue.AsIter, own[_DECIDED])
        return pairs | "Choose" >> FlatMapAndCount(ledger, _Choose(), self._origin.joining.label_name, *decided)


def _in_bucket(group: Group, buckets: Any, judging: Judging) -> Iterator[Any]:
    found = find.in_bucket(pa.concat_tables(group[1]), buckets().count, judging)
    yield found.counts
    for tag, table in ((NAME, found.listed), (_DECIDED, found.decided)):
        yield from (beam.pvalue.TaggedOutput(tag, each) for each in (in_slices(table) if table else ()))
    yield from in_slices(found.to_chain.combine_chunks()) if found.to_chain else ()


def _in_clusters(
    _: bytes, judging: Judging, totals: Iterable[Totals], to_chain: Iterable[pa.Table], copies: Iterable[pa.Table]
) -> Iterator[Any]:
    so_far = ConflictCounts(counted=True)
    for each in totals:
        so_far.add(each[ConflictCounts])
    counts, listed = find.in_clusters(to_chain, so_far, copies, judging)
    yield from (so_far.add(counts), *listed)


class _Choose:
    """Drops and relabels rows as was decided. A worker puts the decisions together once."""

    _decided: pa.Table | None = None

    def __call__(self, pairs: pa.Table, label_name: str, decided: Iterable[pa.Table]) -> Iterator[Any]:
        if self._decided is None:
            self._decided = together([pairs.select(["row", "label"])[:0], *decided]).sort_by("row")
        kept, changed = repeats.as_decided(pairs, self._decided)
        if changed.any():
            before = pairs["label"].take(pc.index_in(kept["row"], whole(pairs["row"])))
            kept = with_columns(kept, record=_relabelled(kept, before, changed, label_name))
        yield from (kept, RowCounts(filtered=len(pairs) - len(kept)))


def _relabelled(pairs: pa.Table, before: pa.ChunkedArray, changed: Any, label_name: str) -> strings.Strings:
    """The records with their new labels. Any float takes four bytes, so the references into a record stay right."""
    old, new = (encode.entries(label_name, labels) for labels in (before, pairs["label"]))
    data, bounds = strings.flat(whole(pairs["record"]))
    records = bytearray(data)
    for row in changed.nonzero()[0].tolist():
        entry = new[row].as_py()
        start = records.rindex(old[row].as_py(), bounds[row], bounds[row + 1])
        records[start : start + len(entry)] = entry
    return strings.cut(records, bounds)


def to_file(job: Job, totals: Totals, tables: list[pa.Table]) -> tuple[list[bytes], int] | None:
    """A SideFile. The rows of a pair follow one another."""
    if not tables:
        return None
    locate, lines = rejects.locator(job, totals[rejects.Rejections].spans), []
    for kind in ("same_pair", "in_cluster"):
        rows = pa.concat_tables(tables).filter(pc.field("kind") == kind)
        order = pc.sort_indices(rows, [(name, "ascending") for name in ("first", "row")])
        rows = rows.take(order[:MOST_LISTED])
        # As text, a float32 has its shortest digits: 0.1, and not 0.10000000149.
        labels = (
            rows["label"].cast(pa.string()).cast(pa.float64()) if rows["label"].type == pa.float32() else rows["label"]
        )
        for row in with_columns(rows, label=labels).to_pylist():
            file, line = locate(row["row"])
            entry = {"file": file, "line": line, "kind": kind} | {name: row[name] for name in ("id_1", "id_2", "label")}
            lines.append(json.dumps(entry, default=lambda text: text.decode(errors="backslashreplace")) + "\n")
    return ["".join(lines).encode()], len(lines)
