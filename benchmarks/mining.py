"""Mining by cosine, beside a bare exact search by faiss. It needs the extra `bench`.

The time of `pairfold` is that of a whole build, from Parquet files to the finished dataset. That of `faiss` is of a
process that loads normalized vectors from a .npy file and searches them.
"""

import argparse
import os
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import beam_pipeline as pf
from beam_pipeline.cli.terminal import table
from benchmarks.meter import measure

WIDTH, NEGATIVES = 128, 4
_FAISS = f"""
import sys, faiss, numpy as np
queries, corpus = np.load(sys.argv[1]), np.load(sys.argv[2])
np.save(sys.argv[3], faiss.knn(queries, corpus, {NEGATIVES + 1}, faiss.METRIC_INNER_PRODUCT)[1])
"""


def write_inputs(folder: Path, queries: int, items: int) -> None:
    """Query i is item i with noise, and that item is its positive."""
    rng = np.random.default_rng(0)
    corpus = rng.standard_normal((items, WIDTH), np.float32)
    noisy = corpus[:queries] + rng.standard_normal((queries, WIDTH), np.float32)
    for name, values in (("queries", noisy), ("corpus", corpus)):
        values /= np.linalg.norm(values, axis=1, keepdims=True)
        np.save(folder / f"{name}.npy", values)
        vectors = pa.ListArray.from_arrays(np.arange(len(values) + 1, dtype=np.int32) * WIDTH, values.reshape(-1))
        rows = pa.table({"id": np.arange(len(values)), "vector": vectors})
        pq.write_table(rows, folder / f"{name}.parquet", row_group_size=20_000, use_dictionary=False)
    pq.write_table(pa.table({"query": np.arange(queries), "item": np.arange(queries)}), folder / "labels.parquet")


def agreeing(folder: Path) -> int:
    """How many queries have the negatives that faiss ranks first, in its order."""
    found, sides = np.load(folder / "faiss.npy"), [f"id_{side}" for side in range(1, NEGATIVES + 3)]
    same = 0
    for batch in pf.batches(folder / "out", 0, "all", batch_size=4096, only=sides):
        for query, _, *negatives in np.stack([batch[side].astype(np.int64) for side in sides], axis=1).tolist():
            same += negatives == [item for item in found[query].tolist() if item != query][:NEGATIVES]
    return same


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mining", description=__doc__)
    parser.add_argument("--queries", type=int, default=100_000, help="(default: 100000)")
    parser.add_argument("--items", type=int, help="vectors to search (default: ten for each query)")
    parser.add_argument("--folder", type=Path, help="where to work; all is removed after (default: the temporary one)")
    flags = parser.parse_args()
    items = flags.items or 10 * flags.queries
    if not 0 < flags.queries <= items:
        parser.error("--queries must be from 1 to the number of --items")
    with tempfile.TemporaryDirectory(prefix="pairfold-bench-", dir=flags.folder) as name:
        folder = Path(name)
        write_inputs(folder, flags.queries, items)
        build: list[object] = [sys.executable, "-m", "beam_pipeline", "pairs", "--labels", folder / "labels.parquet"]
        build += ["--items", folder / "queries.parquet", "--items-2", folder / "corpus.parquet"]
        build += ["--split-by", "first-id", "--negatives", NEGATIVES, "--tuples", "--output", folder / "out"]
        build += ["--overwrite", "--workers", len(os.sched_getaffinity(0))]
        commands = {
            "faiss": [
                sys.executable,
                "-c",
                _FAISS,
                *(folder / f"{each}.npy" for each in ("queries", "corpus", "faiss")),
            ],
            "pairfold, random negatives": build,
            "pairfold --mine": [*build, "--mine", "vector"],
        }
        rows, base = [], 0.0
        for title, command in commands.items():
            before = _cpu_seconds()
            seconds, gigabytes = measure(command)
            base, cpu = base or seconds, _cpu_seconds() - before
            rows.append([title, f"{seconds:.1f}", f"{seconds / base:.2f}", f"{cpu:.1f}", f"{gigabytes:.2f}"])
        print(table([[f"{flags.queries:,} by {items:,}", "seconds", "ratio", "CPU seconds", "GB"], *rows]))
        print(f"{agreeing(folder):,} of {flags.queries:,} queries have the negatives that faiss ranks first")


if __name__ == "__main__":
    main()
