"""The inputs. All are made up, from fixed seeds."""

import base64
import gzip
import itertools
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_pipeline.records import encode, framing, strings

VIDEO_ITEMS, VIDEO_PAIRS = 63_613, 67_899  # as in the QQ Browser 2021 contest
FRAME_VALUES, VECTOR_VALUES = 1536, 384
_SIZED_OVERHEAD = 54  # what the frame, the id and the names add to a value


def _ids(numbers: strings.Array) -> list[str]:
    return [f"d{number:08d}" for number in numbers.tolist()]


def _write_records(path: Path, tables: Iterable[dict[str, Any]]) -> None:
    with open(path, "wb") as sink:
        for table in tables:
            records = encode.examples({name: pa.array(column) for name, column in table.items()})
            data, bounds = strings.flat(framing.blank(records))
            framing.seal(data, bounds)
            sink.write(data.data)


def _video_labels(share: float) -> list[str]:
    """Each item is in a pair, and a few are in many."""
    rng, items, pairs = np.random.default_rng(5), round(VIDEO_ITEMS * share), round(VIDEO_PAIRS * share)
    ends = np.concatenate([np.arange(items), (rng.random(2 * pairs - items) ** 2 * items / 4).astype(np.int64)])
    ids = rng.integers(10**18, 2**63, items)[rng.permutation(ends)].reshape(-1, 2)
    return [f"{a}\t{b}\t{label / 20}" for (a, b), label in zip(ids.tolist(), rng.integers(0, 21, pairs), strict=True)]


def _videos(folder: Path) -> Iterator[dict[str, Any]]:
    """Items of about 50 kB for the ids of the folder's labels, some hundreds at a time."""
    rng = np.random.default_rng(7)
    ids = sorted({each for line in (folder / "label.tsv").read_text().splitlines() for each in line.split("\t")[:2]})
    for batch in np.array_split(rng.permutation(ids), len(ids) // 500 + 1):
        frames = np.clip(rng.gamma(2.4, 7.3, len(batch)), 5, 32).astype(int)
        yield {
            "id": batch.tolist(),
            "tag_id": [rng.integers(0, 10**8, rng.integers(1, 9)).tolist() for _ in batch],
            "category_id": rng.integers(10**4, 3 * 10**4, len(batch)).tolist(),
            "title": ["标题" * int(rng.integers(3, 15)) for _ in batch],
            "asr_text": ["语音" * int(rng.integers(1, 150)) for _ in batch],
            "frame_feature": [[rng.bytes(2 * FRAME_VALUES) for _ in range(count)] for count in frames],
        }


def video(folder: Path, share: float = 1.0, labels: Path | None = None) -> None:
    """Large items and few pairs: 3.2 GB in and 6.9 GB out. `labels` stands in for the made-up pairs."""
    lines = labels.read_text().splitlines() if labels else _video_labels(share)
    (folder / "label.tsv").write_text("\n".join(lines[: round(len(lines) * share)] if labels else lines) + "\n")
    _write_records(folder / "items.tfrecord", _videos(folder))


def video_as(folder: Path, form: str) -> Path:
    """The items of `video` once more, as gzip, jsonl (frames in base 64) or parquet."""
    path = folder / f"items.{form}"
    if form == "gzip":
        with open(folder / "items.tfrecord", "rb") as source, gzip.open(path, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(source, packed)
    elif form == "jsonl":
        with open(path, "w", encoding="utf-8") as sink:
            for row in (row for table in _videos(folder) for row in pa.table(table).to_pylist()):
                frames = [base64.b64encode(frame).decode() for frame in row["frame_feature"]]
                sink.write(json.dumps({**row, "frame_feature": frames}, ensure_ascii=False) + "\n")
    else:
        tables = map(pa.table, _videos(folder))
        first = next(tables)
        with pq.ParquetWriter(path, first.schema) as writer:
            tables = itertools.chain([first], tables)  # type: ignore[assignment]
            while group := list(itertools.islice(tables, 20)):  # row groups of 500 MB
                writer.write_table(pa.concat_tables(group))
    return path


def text(folder: Path, share: float = 1.0) -> None:
    """Small items and many pairs, skewed towards popular items: 200,000 and a million."""
    rng, items, pairs = np.random.default_rng(11), round(200_000 * share), round(1_000_000 * share)

    def tables() -> Iterator[dict[str, Any]]:
        for batch in np.array_split(np.arange(items), items // 50_000 + 1):
            yield {
                "id": _ids(batch),
                "title": [rng.bytes(50).hex() for _ in batch],
                "tag_id": rng.integers(0, 30_000, (len(batch), 12)).tolist(),
                "category_id": batch % 97,
            }

    _write_records(folder / "items.tfrecord", tables())
    _write_pairs(folder, rng, items, pairs)


def _write_pairs(folder: Path, rng: np.random.Generator, items: int, pairs: int) -> None:
    """Distinct pairs, whose first side is skewed towards popular items."""
    left = (rng.random(pairs * 2) ** 2 * items).astype(np.int64)
    codes = rng.permutation(np.unique(left * items + rng.integers(0, items, pairs * 2)))[:pairs]
    with open(folder / "label.tsv", "w") as sink:
        sink.writelines(f"d{code // items:08d}\td{code % items:08d}\t{code % 21 / 20}\n" for code in codes.tolist())


def positives(data: Path, every: int) -> Path:
    """One in so many of a workload's pairs, with label 1."""
    lines = (data / "label.tsv").read_text().splitlines()[::every]
    (path := data / "positives.tsv").write_text("".join(line.rpartition("\t")[0] + "\t1\n" for line in lines))
    return path


def _vectors(share: float) -> Iterator[dict[str, Any]]:
    rng, items = np.random.default_rng(13), round(400_000 * share)
    for batch in np.array_split(np.arange(items), items // 20_000 + 1):
        values = rng.standard_normal(len(batch) * VECTOR_VALUES, np.float32)
        yield {
            "id": _ids(batch),
            "title": [rng.bytes(50).hex() for _ in batch],
            "vec": pa.FixedSizeListArray.from_arrays(values, VECTOR_VALUES),
        }


def vectors(folder: Path, share: float = 1.0) -> None:
    """400,000 items with a title and an embedding, and 500,000 pairs."""
    _write_records(folder / "items.tfrecord", _vectors(share))
    _write_pairs(folder, np.random.default_rng(11), round(400_000 * share), round(500_000 * share))


def vectors_as(folder: Path, form: str, share: float) -> Path:
    """The items of `vectors` once more, as jsonl or parquet."""
    path, tables = folder / f"items.{form}", map(pa.table, _vectors(share))
    if form == "parquet":
        pq.write_table(pa.concat_tables(tables), path)
        return path
    import orjson

    with open(path, "wb") as sink:
        for table in tables:
            values = table["vec"].chunk(0).values.to_numpy().reshape(-1, VECTOR_VALUES)
            for row, vector in zip(table.drop_columns("vec").to_pylist(), values, strict=True):
                sink.write(orjson.dumps({**row, "vec": vector}, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n")
    return path


def sized(folder: Path, item_bytes: int, input_bytes: float) -> None:
    """Items of an id and one value, of about this size together, and as many pairs as items."""
    rng, items = np.random.default_rng(17), max(round(input_bytes / item_bytes), 10)
    size, batches = item_bytes - _SIZED_OVERHEAD, np.array_split(np.arange(items), int(input_bytes // 30e6) + 1)

    def values(count: int) -> strings.Strings:
        return strings.cut(rng.bit_generator.random_raw(count * size // 8 + 1), np.arange(count + 1) * size)

    _write_records(folder / "items.tfrecord", ({"id": _ids(each), "value": values(len(each))} for each in batches))
    _write_pairs(folder, rng, items, items)


def sentences(folder: Path, share: float = 1.0) -> None:
    """A million rows of two sentences and a label, with words as unevenly used as real ones."""
    rng, words = np.random.default_rng(13), np.array([f"w{index}" for index in range(30_000)], object)
    with open(folder / "rows.tsv", "w") as sink:
        for _ in range(100):
            rows = max(1, round(10_000 * share))
            drawn = words[(len(words) ** rng.random((2 * rows, 20))).astype(int) - 1].tolist()
            texts = [" ".join(each[:length]) for each, length in zip(drawn, rng.integers(4, 21, 2 * rows), strict=True)]
            sink.writelines(f"{texts[2 * row]}\t{texts[2 * row + 1]}\t{row % 2}\n" for row in range(rows))
