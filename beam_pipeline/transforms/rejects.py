"""Rejected rows: counting them, judging them against --max-rejected, and listing them in rejected.jsonl."""

import bisect
import json
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.errors import DataError
from beam_pipeline.formats.strings import Array
from beam_pipeline.transforms.facts import SAMPLES, Facts
from beam_pipeline.transforms.job import LINE_BITS, Job
from beam_pipeline.transforms.merge import in_order
from beam_pipeline.transforms.streams import Rejected

NAME = "rejected.jsonl"
BAD_ITEM = "bad_item"
_SHOWN = 3  # rows for each reason


def reject(job: Job, row_ids: Array, table: pa.Table) -> Iterator[Facts | Rejected]:
    """The notes for rejected rows, which have columns reason, text and detail."""
    if not len(table):
        return
    columns = {name: table[name].cast(pa.string()) for name in ("reason", "text", "detail")}
    rows = pa.table({"order": row_ids.astype(np.uint64), "tie": np.zeros(len(table), np.uint64), **columns})
    rows, facts = rows.take(np.argsort(row_ids)), Facts()
    for reason in pc.unique(rows["reason"]).to_pylist():
        alike = rows.filter(pc.equal(rows["reason"], reason))
        facts.rejected[reason] = len(alike)
        facts.samples[reason] = [(row["order"], row["detail"]) for row in alike[:SAMPLES].to_pylist()]
    yield facts
    if job.output.budget(1 << 60):  # otherwise the run is about to fail
        yield from map(Rejected, job.stash.put(rows))


def _locator(job: Job, facts: Facts) -> Callable[[int], tuple[str, int]]:
    """From a row id to its file and line. A span of a TFRecord file counts records from its own start."""
    names, starts = [each.shown for each in job.inputs()], sorted(facts.spans)
    earlier, seen = [], Counter[int]()
    for start in starts:
        earlier.append(seen[start >> LINE_BITS])
        seen[start >> LINE_BITS] += facts.spans[start]

    def locate(row: int) -> tuple[str, int]:
        if not names:
            return "input", 0
        number, line = divmod(row, 1 << LINE_BITS)
        if number in seen:
            span = bisect.bisect_left(starts, row) - 1
            line = earlier[span] + row - starts[span]
        return names[number], line

    return locate


def check_budget(job: Job, facts: Facts, noun: str, hints: list[str]) -> None:
    """Ends a run that has rejected too many rows, or has none left to write."""
    total, items, read = facts.rejected.total(), facts.rejected[BAD_ITEM], facts.counts["read"]
    over = total > job.output.budget(read)
    if not over and facts.rows:
        return
    if not read and not total:
        raise DataError(f"there are no {noun} in the input. Nothing was written.")
    what = f"{total - items:,} of {read:,} {noun}" + (f" and {items:,} item{'s' * (items > 1)}" if items else "")
    if over:
        lines = [f"{what} were rejected, and --max-rejected is {job.output.max_rejected}. Nothing was written."]
    else:
        lines = [f"{what} were rejected and {facts.counts['filtered']:,} filtered, so none is left to write."]
    locate = _locator(job, facts)
    for reason, count in sorted(facts.rejected.items()):
        lead = f"  {reason:<14} {count:>9,}"
        for row, detail in facts.samples[reason][:_SHOWN]:
            file, line = locate(row)
            lines.append(f"{lead}   {file}:{line}  {detail[:200]}".replace("\n", "\\n"))
            lead = " " * len(lead)
    lines += hints
    if facts.rows:
        lines.append(f"Fix the rows, or pass --max-rejected {total} to skip them and list them in {NAME}.")
    raise DataError("\n".join(lines))


def rejected_lines(job: Job, facts: Facts, tables: list[pa.Table]) -> Iterator[bytes]:
    """The content of rejected.jsonl, in input order."""
    locate = _locator(job, facts)
    for table in in_order(tables, 2 << 20):
        lines = []
        for row in table.to_pylist():
            file, line = locate(row["order"])
            entry = {"file": file, "line": line, "reason": row["reason"], "text": row["text"], "detail": row["detail"]}
            lines.append(json.dumps(entry) + "\n")
        yield "".join(lines).encode()
