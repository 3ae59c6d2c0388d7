"""The peers that splice bytes as pairfold does, without TensorFlow: a skilled engineer's script, and Ray Data."""

import functools
import gc
import importlib
import itertools
import os
import random
import struct
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import google_crc32c
from google.protobuf import descriptor_pb2, message_factory, text_format

FOLDS = 5
_OPAQUE = """name: "opaque.proto" syntax: "proto3"
message_type { name: "Example" field { name: "features" number: 1 type_name: ".Features" } }
message_type {
  name: "Features" field { name: "feature" number: 1 label: LABEL_REPEATED type_name: ".Features.FeatureEntry" }
  nested_type {
    name: "FeatureEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_BYTES }
  }
}"""


@functools.cache
def _example() -> Any:
    """tf.Example with each feature left as bytes, which is the same on the wire."""
    return message_factory.GetMessages([text_format.Parse(_OPAQUE, descriptor_pb2.FileDescriptorProto())])["Example"]


def _masked_crc(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _frame(record: bytes) -> bytes:
    size = struct.pack("<Q", len(record))
    return b"".join((size, struct.pack("<I", _masked_crc(size)), record, struct.pack("<I", _masked_crc(record))))


def _records(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as source:
        while header := source.read(12):
            record, footer = source.read(struct.unpack_from("<Q", header)[0]), source.read(4)
            if struct.unpack("<I", footer)[0] != _masked_crc(record):
                raise ValueError("wrong CRC")
            yield record


def _renamed(features: Any, suffix: str) -> bytes:
    return _example()(
        features={"feature": {name + suffix: value for name, value in features.items()}}
    ).SerializeToString()


def _label(sim: float) -> bytes:
    return _renamed({"sim": b"\x12\x06\x0a\x04" + struct.pack("<f", sim)}, "")


def _pairs(data: Path) -> list[tuple[str, str, float]]:
    with open(data / "label.tsv") as lines:
        return [(a, b, float(sim)) for a, b, sim in (line.rstrip("\n").split("\t") for line in lines)]


def _fold(a: str, b: str) -> int:
    return zlib.crc32(f"{a}\t{b}".encode()) % FOLDS


def expert(data: Path, out: Path) -> None:
    """Renders each side once, and makes a pair by concatenating messages, which protobuf reads as their merge.

    It forks a writer for each core, and keeps every item in memory twice.
    """
    firsts, seconds, label, parse = {}, {}, functools.cache(_label), _example().FromString
    for record in _records(data / "items.tfrecord"):
        features = parse(record).features.feature
        name = features["id"][4:].decode()
        firsts[name], seconds[name] = _renamed(features, "_1"), _renamed(features, "_2")
    folds: list[list[tuple[str, str, float]]] = [[] for _ in range(FOLDS)]
    for pair in _pairs(data):
        folds[_fold(*pair[:2])].append(pair)
    cores = len(os.sched_getaffinity(0))
    gc.freeze()
    for core in range(cores):
        if not os.fork():
            for fold, pairs in enumerate(folds):
                random.Random(42).shuffle(mine := pairs[core::cores])
                with open(out / f"fold-{fold}-{core}", "wb", 1 << 22) as sink:
                    sink.writelines(_frame(firsts[a] + seconds[b] + label(sim)) for a, b, sim in mine)
            os._exit(0)
    os._exit(any([os.wait()[1] for _ in range(cores)]))  # noqa: C419  (every writer must be waited for)


def _sides(batch: Any) -> Any:
    import pyarrow as pa

    features = [_example().FromString(record).features.feature for record in batch["record"].to_pylist()]
    sides = {side: [_renamed(each, side) for each in features] for side in ("_1", "_2")}
    return pa.table({"id": [each["id"][4:].decode() for each in features], **sides})


def _write(batch: Any, out: Path) -> Any:
    import pyarrow as pa

    files, label = [list[bytes]() for _ in range(FOLDS)], functools.cache(_label)
    columns = (batch[name].to_pylist() for name in ("a", "b", "sim", "_1", "_2"))
    for a, b, sim, first, second in zip(*columns, strict=True):
        files[_fold(a, b)].append(_frame(first + second + label(sim)))
    for fold, frames in enumerate(files):
        (out / f"fold-{fold}-{uuid.uuid4().hex}").write_bytes(b"".join(frames))
    return pa.table({"written": [len(batch)]})


def ray(data: Path, out: Path) -> None:
    """Ray Data: two hash joins on rendered sides, and then a file for each block and fold."""
    import pyarrow as pa

    engine: Any = importlib.import_module("ray")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    variables = {"PYTHONPATH": str(Path(__file__).parents[1])}
    engine.init(_node_ip_address="127.0.0.1", include_dashboard=False, runtime_env={"env_vars": variables})
    records = _records(data / "items.tfrecord")
    whole: dict[str, Any] = {"batch_format": "pyarrow", "batch_size": None}
    blocks = iter(lambda: list(itertools.islice(records, 2000)), [])
    items = engine.data.from_arrow_refs([engine.put(pa.table({"record": block})) for block in blocks])
    items = items.map_batches(_sides, **whole).materialize()
    pairs = engine.data.from_arrow(pa.table(list(zip(*_pairs(data), strict=True)), ["a", "b", "sim"]))
    for key, side in (("a", "_1"), ("b", "_2")):
        its_items = items.select_columns(["id", side])
        pairs = pairs.join(its_items, "inner", num_partitions=8, on=(key,), right_on=("id",)).materialize()
    pairs.map_batches(_write, fn_kwargs={"out": out}, **whole).materialize()
