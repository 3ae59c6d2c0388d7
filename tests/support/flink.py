"""The Flink cluster of `scripts/flink/cluster.py`, for tests. It is slow to start, so share one between them."""

import contextlib
import json
import os
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "scripts" / "flink" / "cluster.py"


class Cluster:
    def __init__(self, state: Path) -> None:
        record = json.loads((state / "cluster.json").read_text())
        self.state = state
        self.beam_flags: list[str] = record["flags"]
        self.rest_url: str = record["rest_url"]
        self.service_pids: list[int] = [process["pid"] for process in record["processes"]]

    def rest(self, path: str) -> Any:
        with urllib.request.urlopen(self.rest_url + path, timeout=30) as response:
            return json.load(response)

    def last_job(self) -> dict[str, Any]:
        newest = max(self.rest("/jobs/overview")["jobs"], key=lambda job: job["start-time"])
        return self.rest(f"/jobs/{newest['jid']}")

    def wait_for_mid_job(self, launcher: subprocess.Popen) -> None:
        """Until a third of the tasks of the job that `launcher` submits are finished."""
        while launcher.poll() is None:
            for job in self.rest("/jobs/overview")["jobs"]:
                if job["state"] == "RUNNING" and job["tasks"]["finished"] * 3 >= job["tasks"]["total"] > 0:
                    return
            time.sleep(0.1)
        raise AssertionError(f"the job ended before its middle: {launcher.communicate()}")

    def records_by_task_manager(self, step: str = "") -> dict[str, int]:
        """How many records each task manager took into Python stages in the last job.

        `step` keeps only the tasks whose name holds it. A task manager that did nothing has 0.
        """
        job = self.last_job()
        records = Counter({manager["id"]: 0 for manager in self.rest("/taskmanagers")["taskmanagers"]})
        for vertex in job["vertices"]:
            # Flink runs a fused Python stage as a MapPartition.
            if "MapPartition" in vertex["name"] and step in vertex["name"]:
                for subtask in self.rest(f"/jobs/{job['jid']}/vertices/{vertex['id']}")["subtasks"]:
                    records[subtask["taskmanager-id"]] += subtask["metrics"]["read-records"]
        return dict(records)

    def both_task_managers_worked(self) -> bool:
        return sum(count > 0 for count in self.records_by_task_manager().values()) == 2

    def worker_pids(self) -> list[int]:
        """The newest Python worker of each pool, if it is alive. A worker serves one job and lingers 5 s after it."""
        pids = [int(file.read_text()) for file in sorted(self.state.glob("node-*/worker.pid"))]
        return [pid for pid in pids if Path(f"/proc/{pid}").exists()]


@contextlib.contextmanager
def cluster(state: Path, environment: Mapping[str, str] | None = None, restarts: int = 0) -> Iterator[Cluster]:
    """Runs a cluster with its logs in `state`, a new or empty folder.

    Its Python workers get this process's variables and `environment`, and can import from the checkout. With no
    `restarts` a killed worker fails the job; with some, Flink retries (one kill can use up several, so give 10), and
    a job with bad data takes longer to fail.
    """
    variables = {**os.environ, **(environment or {})}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), str(ROOT)]))

    def run(action: str) -> None:
        command = [sys.executable, str(SCRIPT), action, f"--state={state}", f"--restarts={restarts}"]
        result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if result.returncode:
            raise RuntimeError(f"Could not {action} the Flink cluster: {result.stderr}")

    run("start")
    try:
        yield Cluster(state)
    finally:
        run("stop")
