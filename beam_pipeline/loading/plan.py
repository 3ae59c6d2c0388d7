"""A call's arguments, checked and resolved into files, columns and an order, before any record is delivered."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from beam_pipeline import storage
from beam_pipeline.dataset.reader import open_dataset
from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.formats import tfrecord
from beam_pipeline.formats.compression import Compression, detect
from beam_pipeline.formats.protos import SequenceExample
from beam_pipeline.loading import columns
from beam_pipeline.loading.columns import Column, PadTo, Specs
from beam_pipeline.loading.specs import is_count

BUFFER_BYTES = 1 << 27
RECORD_OVERHEAD = 1 << 10  # charged for each buffered record, so that tiny ones do not delay the first batch
MAX_LANES = 64  # files open at once, well below the usual limit of descriptors
_POOL_BATCHES = 100
_HEAD_BYTES = 1 << 16

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Schedule:
    batch_size: int | None
    shuffle: bool
    seed: int
    epochs: int | None
    drop_remainder: bool
    bucket_by_length: bool

    def __post_init__(self) -> None:
        for name, none_means in [("batch_size", "single records"), ("epochs", "no end")]:
            value = getattr(self, name)
            if value is not None and not is_count(value, 1):
                raise UsageError(f"{name} is {value!r}. Give a whole number from 1, or None for {none_means}.")
        if not is_count(self.seed, 0):
            raise UsageError(f"seed is {self.seed!r}. Give a whole number from 0.")
        if self.bucket_by_length and self.batch_size is None:
            raise UsageError("bucket_by_length makes batches, and batch_size is None. Give a batch_size.")


@dataclass(frozen=True)
class Source:
    file: storage.File
    compression: Compression
    records: int | None = None  # known from a manifest

    def blocks(self, size: int) -> Iterator[list[bytes]]:
        found = 0
        for block in tfrecord.read_blocks(self.file, self.compression, block=size):
            found += len(block)
            yield block.records()
        if self.records not in (None, found):
            raise DataError(f"{self.file.path} has {found:,} records, not {self.records:,}. Build the dataset again.")

    def head(self) -> list[bytes]:
        return next(self.blocks(_HEAD_BYTES), [])


@dataclass(frozen=True)
class Plan:
    sources: list[Source]
    columns: list[Column]
    schedule: Schedule
    record_bytes: int  # the mean, unpacked
    records: int | None = None  # known from a manifest
    cloze: bool = False

    def __post_init__(self) -> None:
        if self.schedule.bucket_by_length and not any(column.varies for column in self.columns):
            raise UsageError("bucket_by_length needs a list of varying length, and no feature is one. Leave it out.")

    def lanes(self) -> list[tuple[list[int], float]]:
        """Groups of files that a shuffle reads side by side, each with its share of the records.

        Drawing by share makes a small file last the whole epoch, where taking turns would use it up at the start.
        """
        sizes = [source.records or source.file.size for source in self.sources]
        groups = [list(range(first, len(sizes), MAX_LANES)) for first in range(min(len(sizes), MAX_LANES))]
        return [(group, sum(sizes[index] for index in group) / sum(sizes)) for group in groups]

    @property
    def block_bytes(self) -> int:
        """How much to read from a file at a time."""
        lanes = len(self.lanes()) if self.schedule.shuffle else 1
        return min(tfrecord.BLOCK, MAX_LANES * 2**19 // max(lanes, 1))

    @property
    def buffer_records(self) -> int:
        return max(2, BUFFER_BYTES // (self.record_bytes + RECORD_OVERHEAD))

    @property
    def group(self) -> int:
        """Records decoded together. Single records are decoded in groups too, which is many times faster."""
        return int(self.schedule.batch_size or max(1, min(256, self.buffer_records // 64)))

    @property
    def pool_batches(self) -> int:
        """How many batches `bucket_by_length` sorts at a time."""
        return max(2, min(_POOL_BATCHES, self.buffer_records // self.group))

    @property
    def drops_remainder(self) -> bool:
        return bool(self.schedule.drop_remainder) and self.schedule.batch_size is not None


def plan_split(
    path: Location,
    fold: int | str,
    split: str,
    schedule: Schedule,
    pad_to: PadTo,
    features: Specs | None,
    only: Collection[str] | None,
) -> Plan:
    dataset = open_dataset(path)
    manifest, entries = dataset.manifest, dataset.entries(fold, split)
    compression: Compression = "none" if manifest.compression == "none" else "gzip"
    sources = [Source(dataset.locate(entry), compression, entry.records) for entry in entries]
    records = sum(entry.records for entry in entries)
    needed = (schedule.batch_size or 1) if schedule.drop_remainder else 1
    if schedule.epochs is None and records < needed:
        fix = f"Lower batch_size from {needed:,}, or keep the remainder" if records else "Choose another fold or split"
        raise UsageError(
            f"{split} of fold {fold!r} has {records:,} records: epochs=None has no batch to repeat. {fix}."
        )
    record_bytes = sum(entry.bytes for entry in entries) // max(records, 1)
    if compression != "none" and sources:
        record_bytes = max(record_bytes, _mean_size(max(sources, key=lambda each: each.file.size).head()))
    chosen = columns.of_manifest(manifest, split, features, only, pad_to)
    return Plan(sources, chosen, schedule, record_bytes, records, cloze=manifest.recipe == "cloze")


def plan_files(files: Location | Iterable[Location], features: Specs, schedule: Schedule, pad_to: PadTo) -> Plan:
    patterns = [os.fspath(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not patterns:
        raise UsageError("files is empty. Give a path, a glob or a URL, or a list of them.")
    sources, record_bytes, sequences = [], 0, set()
    for file in storage.match(patterns):
        source = Source(file, detect(file))
        if head := source.head():
            sources.append(source)
            record_bytes = max(record_bytes, _mean_size(head))
            sequences |= _feature_lists(head, file)
    if schedule.epochs is None and not sources:
        raise UsageError(f"{', '.join(patterns)} has no records, so epochs=None has nothing to repeat.")
    return Plan(sources, columns.of_specs(features, pad_to, sequences), schedule, record_bytes)


def _mean_size(records: Sequence[bytes]) -> int:
    return sum(map(len, records)) // max(len(records), 1)


def _feature_lists(records: Sequence[bytes], file: storage.File) -> set[str]:
    """An Example parses as a SequenceExample that has none."""
    try:
        return {name for record in records for name in SequenceExample.FromString(record).feature_lists.feature_list}
    except DecodeError:
        raise DataError(f"{file.path} holds records that are neither tf.Example nor tf.SequenceExample.") from None
