"""Runs the workloads on this machine and on the Flink cluster, checks that the bytes agree, and prints the figures.

    scripts/fetch_clusters.sh && scripts/offline.sh .venv/bin/python -m benchmarks.cluster

Each job gets a new cluster, whose start is not timed. Memory is the peak, over the launcher and every process of the
cluster, of their anonymous pages. The S3 server shares the cores. Its CPU time is counted, and its memory is not.
"""

import argparse
import contextlib
import hashlib
import json
import mmap
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from beam_pipeline import storage
from beam_pipeline.cli.terminal import table
from benchmarks import workloads
from scripts.clusters import flink, processes, seaweed
from scripts.clusters.running import Cluster, Traffic, cluster

WORKLOADS, PLACES = ("video", "text"), ("disk", "s3")
_DISK = {"video": 40e9, "text": 4e9}  # bytes, at full size


class Usage(NamedTuple):
    seconds: float
    memory: Counter[str]  # bytes by kind of process, when their sum was highest
    cpu: Counter[str]  # seconds by kind of process


class Run(NamedTuple):
    usage: Usage
    output: int  # bytes
    digests: list[str]
    traffic: Traffic


def _sample(roots: Sequence[tuple[str, int]]) -> Iterator[tuple[str, int, int, float]]:
    """The kind, id, anonymous bytes and CPU seconds of each process under these."""
    for kind, root in roots:
        for pid in processes.family(root):
            with contextlib.suppress(OSError):  # it ended meanwhile
                _, resident, shared = map(int, Path(f"/proc/{pid}/statm").read_text().split()[:3])
                ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
                yield kind, pid, (resident - shared) * mmap.PAGESIZE, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _timed(command: Sequence[str], others: Sequence[processes.Process]) -> Usage:
    os.sync()  # so that no run pays for writing out the one before it
    roots = [(each.name, each.pid) for each in others]
    spent = {pid: seconds for _, pid, _, seconds in _sample(roots)}
    start, peak, cpu = time.perf_counter(), Counter[str](), Counter[str]()
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as launcher:
        while launcher.poll() is None:
            now = Counter[str]()
            for kind, pid, size, seconds in _sample([("launcher", launcher.pid), *roots]):
                now[kind] += 0 if kind == seaweed.NAME else size
                cpu[kind] += seconds - spent.get(pid, 0)  # type: ignore[assignment]
                spent[pid] = seconds
            peak = max(peak, now, key=Counter.total)
            with contextlib.suppress(subprocess.TimeoutExpired):
                launcher.wait(0.5)
        if launcher.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return Usage(time.perf_counter() - start, peak, cpu)


def _build(data: str, on: Cluster | None = None, store: Sequence[processes.Process] = ()) -> Run:
    """Builds the dataset beside its inputs, reads it back, and removes it."""
    output = f"{data}/out"
    paths = ["--items", f"{data}/items.tfrecord", "--labels", f"{data}/label.tsv", "--output", output]
    command = [sys.executable, "-m", "beam_pipeline", "pairs", *paths, *(on.beam_flags if on else ())]
    usage = _timed(command, [*on.processes, *store] if on else ())
    files, digests = json.loads(storage.read_bytes(f"{output}/manifest.json"))["files"], []
    for file in files:
        digests.append(hashlib.sha256(storage.read_bytes(f"{output}/{file['path']}")).hexdigest())
    if storage.is_local(output):
        shutil.rmtree(output)
    return Run(usage, sum(file["bytes"] for file in files), digests, on.traffic() if on else Traffic())


@contextlib.contextmanager
def _placed(data: Path, place: str) -> Iterator[tuple[str, list[processes.Process]]]:
    """The inputs' folder, as a path or as a URL, and the processes that serve it."""
    if place == "disk":
        yield str(data), []
        return
    with seaweed.running(data / "store") as server:
        os.environ.update(seaweed.CREDENTIALS, AWS_ENDPOINT_URL=server.endpoint)
        storage.files._backend.cache_clear()  # its client is for the server of an earlier workload
        for name in ("items.tfrecord", "label.tsv"):
            server.client.upload_file(str(data / name), seaweed.BUCKET, f"data/{name}")
        yield f"s3://{seaweed.BUCKET}/data", [server.process]


def _table(name: str, runs: Mapping[str, Run]) -> str:
    local = runs["local"]
    rows = [[name, "s", "3 × local + 40", "CPU s", "peak GB", "shuffled GB", "÷ output", "all tasks sent GB"]]
    for where, (usage, output, _, (shuffled, sent)) in runs.items():
        times = [f"{seconds:.1f}" for seconds in (usage.seconds, 3 * local.usage.seconds + 40, usage.cpu.total())]
        sizes = [
            f"{usage.memory.total() / 1e9:.2f}",
            f"{shuffled / 1e9:.3f}",
            f"{shuffled / output:.3f}",
            f"{sent / 1e9:.3f}",
        ]
        rows.append([f"  {where}", *times, *sizes])
        for kind, size in usage.memory.most_common() if shuffled else ():
            rows.append([f"    {kind}", "", "", f"{usage.cpu[kind]:.1f}", f"{size / 1e9:.2f}", "", "", ""])
    return f"{table(rows)}\n  all wrote the same {local.output / 1e9:.2f} GB\n"


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("python -m benchmarks.cluster", description=__doc__, formatter_class=formatter)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--places", nargs="+", choices=PLACES, default=PLACES, help="where Flink reads and writes")
    parser.add_argument("--share", type=float, default=1.0, help="of the full size: less for a quick look, or more")
    parser.add_argument("--stages", action="store_true", help="also list the tasks that took or moved the most")
    parser.add_argument("--folder", type=Path, help="where to work; all is removed after (default: the temporary one)")
    flags = parser.parse_args()
    for name in flags.workloads:
        with tempfile.TemporaryDirectory(prefix="pairfold-bench-", dir=flags.folder) as folder:
            if (free := shutil.disk_usage(folder).free) < (needed := _DISK[name] * flags.share):
                parser.error(f"{needed / 1e9:.0f} GB of disk are needed, and {folder} has {free / 1e9:.0f}")
            getattr(workloads, name)(Path(folder), flags.share)
            runs = {"local": _build(folder)}
            for place in flags.places:
                with _placed(Path(folder), place) as (data, store), cluster(flink, Path(folder, "flink")) as running:
                    runs[f"Flink, {place}"] = run = _build(data, running, store)
                    if flags.stages:
                        print(_stages(running), flush=True)
                if run.digests != runs["local"].digests:
                    raise SystemExit(f"{name}: Flink wrote other bytes than a local run, on {place}")
            print(_table(name, runs), flush=True)


def _stages(running: Cluster) -> str:
    job = running.last_job()
    rows = [[f"{len(job['vertices'])} tasks in {job['duration'] / 1e3:.1f} s", "from s", "to s", "MB in", "MB out"]]
    most, last = max(task["metrics"]["write-bytes"] for task in job["vertices"]), job["start-time"]
    for task in sorted(job["vertices"], key=lambda each: each["end-time"]):
        moved = [task["metrics"][name] / 1e6 for name in ("read-bytes", "write-bytes")]
        if task["metrics"]["write-bytes"] * 50 >= most or task["end-time"] - last > job["duration"] / 30:
            times = [(task[name] - job["start-time"]) / 1e3 for name in ("start-time", "end-time")]
            rows.append([task["name"][:110], *(f"{figure:.1f}" for figure in (*times, *moved))])
        last = task["end-time"]
    return table(rows)


if __name__ == "__main__":
    main()
