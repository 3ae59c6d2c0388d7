"""From folded pairs and what was drawn for them to label rows, which are then joined anew."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from beam_pipeline.engine.batching import in_slices, together, with_columns
from beam_pipeline.job import schemas
from beam_pipeline.job.counts import RowCounts
from beam_pipeline.job.roles import Role
from beam_pipeline.job.schemas import ROW, SOURCE
from beam_pipeline.negatives.plan import Plan
from beam_pipeline.negatives.ranking import spans
from beam_pipeline.negatives.settings import SCORES, NegativeSettings
from beam_pipeline.reading.steps import with_origin
from beam_pipeline.records.strings import BYTES, Array, whole

NEGATIVES = pa.schema([("id", BYTES), ("place", pa.int32()), ("score", pa.float32())])  # only ranked ones have a score
_ROW_NUMBERS = (schemas.FEATURE + ROW, schemas.FEATURE + SOURCE)
_SCORES = schemas.FEATURE + SCORES
REPLACED = ["id_2", "content_2"]  # `as_pairs` does not need these of a positive
_OF_THE_JOIN = {"key_1", "key_2", "content_1", "content_2"}  # it adds them again


class ByRow:
    """Looks label rows up in tables that have the column `row`, and those of `schema`."""

    def __init__(self, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
        self.table = together([schema.append(pa.field("row", pa.int64())).empty_table(), *tables]).sort_by("row")

    def of(self, rows: pa.Table) -> tuple[Array, pa.Table]:
        """For each entry of these rows, the place of its row among them, and its own columns."""
        starts, stops = (np.searchsorted(self.table["row"], rows["row"], side) for side in ("left", "right"))
        owners, at = spans(starts, stops - starts)
        return owners, self.table.take(at)


def as_rows(pairs: pa.Table) -> pa.Table:
    return pairs.drop_columns(["record", "references"])


def with_scores(rows: pa.Table, scores: Array) -> pa.Table:
    """`scores` has a row for each label row. That of a pair is a single number."""
    flat = scores.reshape(-1)
    return with_columns(
        rows, **{_SCORES: pa.FixedSizeListArray.from_arrays(flat, scores.shape[1]) if scores.shape[1] > 1 else flat}
    )


def as_pairs(
    rows: pa.Table, positives: Array, negatives: pa.Table, plan: Plan, settings: NegativeSettings
) -> Iterator[pa.Table]:
    """A row of label 0 for each of the NEGATIVES. It keeps the carried columns of its row, `rows[positives[i]]`."""
    rows = rows.drop_columns(_OF_THE_JOIN.intersection(rows.column_names))
    if _ROW_NUMBERS[0] in rows.column_names:  # they lead back to a label row, and a negative has none
        rows = with_columns(rows, **{name: pa.nulls(len(rows), rows[name].type) for name in _ROW_NUMBERS})
    for start in range(0, len(negatives), max(len(rows), 1)):
        these, copies = negatives[start : start + len(rows)], rows.take(positives[start : start + len(rows)])
        zeros = pa.repeat(pa.scalar(0, rows["label"].type), len(these))
        own = {"id_2": these["id"], "label": zeros, "part": plan.parts_of_negatives(copies["part"].to_numpy())}
        own |= {_SCORES: these["score"]} if settings.keep_scores else {}
        yield from in_slices(with_origin(with_columns(copies, **own), Role.DRAWN, -1 - copies["row"].to_numpy()))


def as_tuples(
    rows: pa.Table, positives: Array, negatives: pa.Table, settings: NegativeSettings, own_scores: Array | None = None
) -> Iterator[pa.Table | RowCounts]:
    """The rows that got all their NEGATIVES, with those as further ids, and the rows of --test-labels, with nulls."""
    slots = np.full((len(rows), settings.negatives), -1)
    slots[positives, negatives["place"].to_numpy()] = np.arange(len(negatives))
    roles = rows["role"].to_numpy()
    kept = (slots[:, -1] >= 0) | (roles == Role.TEST)
    # The split divided the filtered rows too, and `shuffle` names its folds by how many rows it divided.
    yield RowCounts(filtered=int((~kept).sum()), unsplit=-int((roles[~kept] == Role.MAIN).sum()))
    rows, slots, ids = rows.filter(kept), slots[kept], whole(negatives["id"])
    columns = (ids.take(pa.array(at, mask=at < 0)) for at in slots.T)
    rows = with_columns(rows, **dict(zip(_drawn_ids(settings), columns, strict=True)))
    if own_scores is not None:
        of_negatives = np.append(negatives["score"].to_numpy(), np.float32("nan"))[slots]
        rows = with_scores(rows, np.concatenate([own_scores[kept], of_negatives], axis=1))
    yield from in_slices(rows)


def without_negatives(rows: pa.Table, settings: NegativeSettings) -> pa.Table:
    """What goes on after the draw has failed, since to filter every row would hide why."""
    return with_columns(rows, **dict.fromkeys(_drawn_ids(settings), pa.nulls(len(rows), BYTES)))


def _drawn_ids(settings: NegativeSettings) -> list[str]:
    return [f"id_{side}" for side in range(settings.ids + 1, settings.sides + 1)]
