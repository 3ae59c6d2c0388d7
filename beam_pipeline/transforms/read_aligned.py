"""Line i of one file with line i of another. Each is read in its own spans, and blocks of lines meet in a shuffle."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_pipeline.errors import DataError
from beam_pipeline.folds.parts import Role
from beam_pipeline.formats import strings
from beam_pipeline.formats.rows import TextOptions
from beam_pipeline.formats.strings import BYTES
from beam_pipeline.formats.tables import LineSource, Span, read_lines, survey_lines
from beam_pipeline.text.codecs import SIDES
from beam_pipeline.text.tokens import stripped
from beam_pipeline.transforms import read
from beam_pipeline.transforms.facts import Facts
from beam_pipeline.transforms.job import LINE_BITS, Input, Job
from beam_pipeline.transforms.parcels import Parcel, together
from beam_pipeline.transforms.read_rows import ROLES, count_read, with_origin
from beam_pipeline.transforms.rejects import reject
from beam_pipeline.transforms.shuffle import Keyed
from beam_pipeline.transforms.streams import Composite, Stream, each, gathered, step

ONE_SIDED = "one-sided"  # counts the pairs of which one line is blank
_BLOCK_BYTES, _BLOCK_LINES = 2 << 20, 1 << 16


@dataclass(frozen=True)
class _Side:
    """One file of a pair. `pair` is the number of the pair's first, and `earlier` counts the lines of earlier pairs."""

    lines: LineSource
    spans: tuple[Span, ...]
    pair: int
    block: int
    earlier: int


class ReadAligned(Composite):
    """Like ReadRows, with the columns `source` and `target`, from roles such as input-source and input-target."""

    def __init__(self, job: Job, text: Mapping[str, TextOptions]) -> None:
        super().__init__()
        self._job, self._text = job, text

    def expand(self, pipeline: Any) -> Stream:
        job, text = self._job, self._text

        def survey(found: Input, size: int) -> LineSource:
            return survey_lines(found.file, f"--{_role(found)}", text[_role(found)], size)

        sources = read.surveyed(pipeline, "Lines", job, [f"{role}-{side}" for role in text for side in SIDES], survey)
        sides = each(gathered(sources, "AllFiles"), "Match", _match)
        blocks = each(read.pieces(sides, "Lines"), "Read", _read, job, gives=Keyed)
        warnings = step(sources, "Warnings", lambda found: [Facts(warnings=set(found[1].warnings))])
        return step(blocks | "ByBlock" >> beam.GroupByKey(), "Pair", _pair, job).after(warnings)


def _role(found: Input) -> str:
    return found.role.rpartition("-")[0]


def _match(surveyed: Iterable[tuple[Input, LineSource]]) -> Iterator[tuple[Input, _Side]]:
    files = sorted(surveyed, key=lambda each: each[0].number)
    for role in ROLES:
        sources, targets = ([each for each in files if each[0].role == f"{role}-{side}"] for side in SIDES)
        if len(sources) != len(targets):
            raise DataError(
                f"--{role} matches {len(sources)} source and {len(targets)} target files. Each needs one of its own."
            )
        earlier = 0
        for (first, one), (second, other) in zip(sources, targets, strict=True):
            if one.lines != other.lines:
                raise DataError(
                    f"{first.shown} has {one.lines:,} lines and {second.shown} has {other.lines:,}. Line i of one "
                    "goes with line i of the other, so they must be equally long. Look for a lost or broken line."
                )
            block = min(_BLOCK_LINES, 1 + _BLOCK_BYTES * one.lines // (1 + first.file.size + second.file.size))
            for found, lines in ((first, one), (second, other)):
                bare = LineSource(lines.file, lines.text, (), lines.lines, ())
                yield found, _Side(bare, lines.spans, first.number, block, earlier)
            earlier += one.lines


def _read(piece: read.Piece, job: Job) -> Iterator[Keyed]:
    found, side = piece.input, piece.source
    for rows in read_lines(side.lines, piece.span):
        for table in (rows.table, rows.rejected):
            lines = table["line"].to_numpy()
            columns = {
                "text": table["text"].cast(BYTES),
                "detail": table["detail"] if table is rows.rejected else pa.nulls(len(table), pa.string()),
            }
            table = with_origin(pa.table(columns), ROLES[_role(found)], found.row_ids(lines), side.earlier + lines - 1)
            for parcel in job.stash.put(table):
                held = parcel.table()
                blocks = (held["index"].to_numpy() - side.earlier) // side.block
                yield from job.stash.split(parcel, held, (side.pair << LINE_BITS) + blocks)


def _pair(group: tuple[int, Iterable[Parcel]], job: Job) -> Iterator[Any]:
    both = together(parcel.table() for parcel in group[1]).sort_by("row")  # a source's number is below its target's
    source, target = both[: len(both) // 2], both[len(both) // 2 :]
    if not source["index"].equals(target["index"]):
        raise DataError("an input changed during the run. Run again when it is complete.")
    bad = np.zeros(len(source), bool)
    for side in (source, target):
        faulty = side["detail"].is_valid().to_numpy() & ~bad
        rows, bad = side.filter(faulty), bad | faulty
        yield from reject(job, rows["row"].to_numpy(), rows.append_column("reason", pa.repeat("bad_row", len(rows))))
    filled = np.sum([strings.sizes(stripped(side["text"])) > 0 for side in (source, target)], axis=0)
    yield count_read(int((bad | (filled > 0)).sum()), Role(source["role"][0].as_py()))
    yield Facts(Counter({ONE_SIDED: int((~bad & (filled == 1)).sum())}))
    pairs = source.drop_columns(["text", "detail"])
    for name, side in zip(SIDES, (source, target), strict=True):
        pairs = pairs.append_column(name, side["text"])
    yield pairs.filter(~bad & (filled > 0))
