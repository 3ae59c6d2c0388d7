"""A cluster for the length of a block, and what can be asked of it: for the tests and the benchmark."""

import contextlib
import json
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from scripts.clusters import control
from scripts.clusters.services import Settings

_METRICS_SECONDS = 30


class Traffic(NamedTuple):
    shuffled: int = 0  # bytes sent by the tasks whose output is partitioned anew or broadcast, to whichever machine
    sent: int = 0  # those, and the bytes that a task hands to the next one in the same slot


class Cluster:
    def __init__(self, state: Path) -> None:
        record = json.loads((state / control.RECORD).read_text())
        self.state, self.processes = state, control.recorded(state)
        self.beam_flags: list[str] = record["flags"]
        self._rest_url: str = record["rest_url"]

    def pids(self, name: str) -> list[int]:
        return [process.pid for process in self.processes if process.name == name]

    def worker_pids(self) -> list[int]:
        """The newest Python worker of each pool, if it is alive. A worker serves one job and lingers after it."""
        pids = [int(file.read_text()) for file in sorted(self.state.glob("node-*/worker.pid"))]
        return [pid for pid in pids if Path(f"/proc/{pid}").exists()]

    def rest(self, path: str) -> Any:
        """An answer of Flink's REST API."""
        with urllib.request.urlopen(self._rest_url + path, timeout=30) as response:
            return json.load(response)

    def last_job(self) -> dict[str, Any]:
        newest = max(self.rest("/jobs/overview")["jobs"], key=lambda job: job["start-time"])
        return self.rest(f"/jobs/{newest['jid']}")

    def traffic(self) -> Traffic:
        """Of the last job, from Flink's own metrics."""
        for _ in range(_METRICS_SECONDS):
            job = self.last_job()
            if all(task["metrics"]["write-bytes-complete"] for task in job["vertices"]):
                sent = {task["id"]: task["metrics"]["write-bytes"] for task in job["vertices"]}
                edges = [edge for task in job["plan"]["nodes"] for edge in task.get("inputs", ())]
                shuffling = {edge["id"] for edge in edges if edge["ship_strategy"] != "Forward"}
                return Traffic(sum(sent[task] for task in shuffling), sum(sent.values()))
            time.sleep(1)
        raise RuntimeError("Flink has no complete metrics of its last job.")


@contextlib.contextmanager
def cluster(engine: control.Engine, state: Path, **settings: Any) -> Iterator[Cluster]:
    """`settings` are fields of `Settings`. The Python workers get this process's environment variables."""
    control.start(engine, Settings(state, **settings))
    try:
        yield Cluster(state)
    finally:
        control.stop(state)
