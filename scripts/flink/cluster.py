#!/usr/bin/env python3
"""Starts or stops a Flink cluster on loopback: a job manager, Beam's job server, and two task managers with a Python
worker pool each. Needs Linux, JDK 17 and Maven.

    flags=$(.venv/bin/python scripts/flink/cluster.py start)
    .venv/bin/pairfold pairs ... $flags
    .venv/bin/python scripts/flink/cluster.py stop

Workers run the Python that runs this script, with its environment variables, in a folder of their own: install the
pipeline's package in that Python, and give absolute paths. Nothing authenticates: any user of the machine
can submit a job.
"""

import argparse
import dataclasses
import json
import os
import shutil
import sys
import time
import urllib.request
from pathlib import Path

import jars
import processes
import services

RECORD = "cluster.json"
START_TIMEOUT = 240


def start(state: Path, restarts: int) -> list[str]:
    """Returns the Beam flags once the cluster can take a job."""
    if not shutil.which("java"):
        raise RuntimeError("`java` is not on PATH. On Debian: apt install openjdk-17-jdk-headless")
    _clear(state)
    ports = services.Ports.free()
    jar_folder = jars.fetch()
    # Beam's Java side sets up gs:// at start, and would look for credentials at Google's metadata address.
    environment = {"NO_GCE_CHECK": "true", **os.environ}
    rest_url = f"http://{services.HOST}:{ports.rest}"
    started: list[processes.Process] = []

    def record(flags: list[str]) -> None:
        entries = [dataclasses.asdict(process) for process in started]
        (state / RECORD).write_text(json.dumps({"flags": flags, "rest_url": rest_url, "processes": entries}, indent=2))

    try:
        record([])
        for service in services.configure(state, jar_folder, ports, restarts):
            started.append(processes.spawn(service.name, service.command, service.folder, environment))
            record([])
        deadline = time.monotonic() + START_TIMEOUT
        while not ((port := services.job_port(state)) and _slots_are_ready(state, rest_url)):
            if ended := [process.name for process in started if not process.is_running()]:
                raise RuntimeError(f"The {ended[0]} ended while starting. Its log is under {state}")
            if time.monotonic() > deadline:
                raise RuntimeError(f"The cluster was not ready after {START_TIMEOUT} s. The logs are under {state}")
            time.sleep(0.2)
        flags = services.beam_flags(port, ports)
        record(flags)
    except BaseException:
        processes.end(started)
        raise
    return flags


def stop(state: Path) -> None:
    """Ends the recorded processes. Their logs stay until the next start."""
    if (state / RECORD).exists():
        processes.end(_recorded(state))
        shutil.rmtree(state / "tmp", ignore_errors=True)


def _recorded(state: Path) -> list[processes.Process]:
    return [processes.Process(**entry) for entry in json.loads((state / RECORD).read_text())["processes"]]


def _clear(state: Path) -> None:
    if (state / RECORD).exists():
        if any(process.is_running() for process in _recorded(state)):
            raise RuntimeError(f"A cluster is already running from {state}. Stop it, or give another --state.")
        shutil.rmtree(state)
    elif state.exists() and any(state.iterdir()):
        raise RuntimeError(f"{state} holds files that are not a cluster's. Give --state a new or empty folder.")
    state.mkdir(parents=True, exist_ok=True)


def _slots_are_ready(state: Path, rest_url: str) -> bool:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(f"{rest_url}/overview", timeout=5) as response:
            slots = json.load(response)["slots-total"]
    except OSError:
        return False
    return slots == services.TASK_MANAGERS and all((node / "pool.ready").exists() for node in services.nodes(state))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["start", "stop", "fetch"], help="`fetch` only fills the cache of jars")
    parser.add_argument(
        "--state",
        type=Path,
        default=jars.cache_folder() / "cluster",
        help="the folder for logs, pids and scratch files (default: %(default)s)",
    )
    parser.add_argument("--restarts", type=int, default=0, help="how many task failures a job may recover from")
    arguments = parser.parse_args()
    state = arguments.state.resolve()
    try:
        if arguments.action == "start":
            print(" ".join(start(state, arguments.restarts)))
            print(f"The cluster is up. Its logs are under {state}", file=sys.stderr)
        elif arguments.action == "stop":
            stop(state)
        else:
            print(jars.fetch())
    except RuntimeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
