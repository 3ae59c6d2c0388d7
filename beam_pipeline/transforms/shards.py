"""From parts to files. A shard is a range of one part's sort keys, and their number follows from its exact size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_pipeline.dataset.output import Output
from beam_pipeline.folds import parts
from beam_pipeline.formats import framing, holes, strings
from beam_pipeline.formats.strings import Array
from beam_pipeline.transforms.facts import Extent
from beam_pipeline.transforms.merge import in_order

_CHUNK = 1 << 22  # bytes that are filled, checksummed and written while they are still in the processor's cache


def sorted_records(table: pa.Table) -> pa.Table:
    order = strings.sorting(table["order"].to_numpy())
    return table.take(order[pc.sort_indices(table["part"].take(order)).to_numpy()])


def framed_sizes(table: pa.Table) -> Array:
    return holes.full_sizes(strings.whole(table["record"]), strings.whole(table["holes"])) + framing.OVERHEAD


@dataclass(frozen=True)
class Shards:
    """A Grouping of records into files, numbered through all the parts."""

    bytes: int
    paths: list[str]
    part_of: list[int]
    starts: dict[int, tuple[int, Array]]  # by part: its first shard, and the lowest sort key of each later one

    @classmethod
    def plan(cls, extents: dict[int, Extent], output: Output, fold_names: list[str], rows: int) -> "Shards":
        shards = cls(sum(extent.bytes for extent in extents.values()), [], [], {})
        suffix = ".tfrecord.gz" if output.compression == "gzip" else ".tfrecord"
        for part, extent in sorted(extents.items()):
            name, span = parts.name(part, fold_names), extent.highest - extent.lowest + 1
            if output.layout == "copies":
                paths = [name + suffix]
            else:
                count = min(-(-extent.bytes // output.shard_size), rows)
                paths = [f"parts/{name}-{index:05d}{suffix}" for index in range(count)]
            edges = [extent.lowest + span * index // len(paths) for index in range(1, len(paths))]
            shards.starts[part] = len(shards.paths), np.array(edges, np.uint64)
            shards.paths.extend(paths)
            shards.part_of.extend([part] * len(paths))
        return shards

    @property
    def count(self) -> int:
        return len(self.paths)

    def groups(self, table: pa.Table) -> Array:
        order, found = table["order"].to_numpy(), np.empty(len(table), np.int64)
        for part, start, stop in strings.runs(table["part"].to_numpy()):
            first, edges = self.starts[part]
            found[start:stop] = first + np.searchsorted(edges, order[start:stop], "right")
        return found

    def sort(self, table: pa.Table) -> pa.Table:
        return sorted_records(table)


def shard_bytes(tables: list[pa.Table], scratch: str | None) -> Iterator[Array]:
    """The bytes of one file, in chunks that are each valid until the next is asked for."""
    with holes.Filler(scratch) as filler:
        for table in in_order([table.drop_columns("part") for table in tables]):
            records, gaps = strings.whole(table["record"]), strings.whole(table["holes"])
            for start, stop in strings.slabs(framed_sizes(table), _CHUNK):
                frames = strings.concat(bytes(framing.HEADER), records[start:stop], bytes(framing.FOOTER))
                data, bounds = filler.fill(frames, gaps[start:stop], framing.HEADER)
                framing.seal(data, bounds)
                yield data
