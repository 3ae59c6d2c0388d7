"""Starting and stopping an engine's services, and the command that does so."""

import argparse
import dataclasses
import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Protocol

from scripts.clusters import hosts, jars, processes, services
from scripts.clusters.services import Plan, Settings

RECORD = "cluster.json"
START_TIMEOUT = 240
_HELP = """{about}
Needs Linux, JDK 17 and Maven.

    flags=$(.venv/bin/python scripts/{name}/cluster.py start)
    .venv/bin/pairfold pairs ... $flags
    .venv/bin/python scripts/{name}/cluster.py stop

Workers run the Python that runs this script, with its environment variables, in a folder of their own: install the
pipeline's package in that Python. Everything listens on loopback, but nothing authenticates: any user of the machine
can submit a job.
"""


class Engine(Protocol):
    """The module `flink` or `spark`."""

    NAME: str
    HEAP: int

    def plan(self, settings: Settings, jars: Path) -> Plan: ...

    def is_ready(self, plan: Plan) -> bool: ...


def start(engine: Engine, settings: Settings) -> list[str]:
    """Returns the Beam flags once the cluster can take a job."""
    if not shutil.which("java"):
        raise RuntimeError("`java` is not on PATH. On Debian: apt install openjdk-17-jdk-headless")
    state, jar_folder = settings.state, jars.fetch(engine.NAME)
    _clear(state)
    plan = engine.plan(settings, jar_folder)
    environment = {**services.ENVIRONMENT, **os.environ}
    started: list[processes.Process] = []

    def record(flags: list[str]) -> None:
        found = {"flags": flags, "rest_url": plan.rest_url, "separate_hosts": settings.separate_hosts}
        entries = [dataclasses.asdict(process) for process in started]
        (state / RECORD).write_text(json.dumps({**found, "processes": entries}, indent=2))

    try:
        for service in plan.services:
            started.append(processes.spawn(service.name, service.command, service.folder, environment))
            record([])
        deadline = time.monotonic() + START_TIMEOUT
        while not (services.answers(plan.job_port) and _pools_are_ready(plan) and engine.is_ready(plan)):
            if ended := [process.name for process in started if not process.is_running()]:
                raise RuntimeError(f"The {ended[0]} ended while starting. Its log is under {state}")
            if time.monotonic() > deadline:
                raise RuntimeError(f"The cluster was not ready after {START_TIMEOUT} s. The logs are under {state}")
            time.sleep(0.2)
        record(flags := [*plan.flags, f"--job_endpoint={services.LOOPBACK}:{plan.job_port}"])
    except BaseException:
        stop(state)
        raise
    return flags


def stop(state: Path) -> None:
    """Ends the recorded processes. Their logs stay until the next start."""
    if (state / RECORD).exists():
        processes.end(recorded(state))
        if json.loads((state / RECORD).read_text()).get("separate_hosts"):
            hosts.disconnect()
        for scratch in (state / "tmp", *state.glob("node-*/tmp")):
            shutil.rmtree(scratch, ignore_errors=True)


def recorded(state: Path) -> list[processes.Process]:
    return [processes.Process(**entry) for entry in json.loads((state / RECORD).read_text())["processes"]]


def _clear(state: Path) -> None:
    if (state / RECORD).exists():
        if any(process.is_running() for process in recorded(state)):
            raise RuntimeError(f"A cluster is already running from {state}. Stop it, or give another --state.")
        shutil.rmtree(state)
    elif state.exists() and any(state.iterdir()):
        raise RuntimeError(f"{state} holds files that are not a cluster's. Give --state a new or empty folder.")
    state.mkdir(parents=True, exist_ok=True)


def _pools_are_ready(plan: Plan) -> bool:
    return all((each.folder / "pool.ready").exists() for each in plan.services if each.name == "worker-pool")


def main(engine: Engine) -> None:
    description = _HELP.format(about=engine.__doc__, name=engine.NAME)
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["start", "stop", "fetch"], help="`fetch` only fills the cache of jars")
    parser.add_argument(
        "--state",
        type=Path,
        default=jars.cache_folder(engine.NAME) / "cluster",
        help="the folder for logs, pids and scratch files (default: %(default)s)",
    )
    parser.add_argument("--restarts", type=int, default=0, help="how many task failures a job may recover from")
    parser.add_argument("--heap", type=int, metavar="MB", help=f"of each JVM that runs tasks (default: {engine.HEAP})")
    parser.add_argument(
        "--separate-hosts",
        action="store_true",
        help="give each of Flink's task managers a network and a folder of its own; only within scripts/offline.sh",
    )
    given = parser.parse_args()
    settings = Settings(given.state.resolve(), given.restarts, given.heap, given.separate_hosts)
    try:
        if given.action == "start":
            print(" ".join(start(engine, settings)))
            print(f"The cluster is up. Its logs are under {settings.state}", file=sys.stderr)
        elif given.action == "stop":
            stop(settings.state)
        else:
            print(jars.fetch(engine.NAME))
    except RuntimeError as error:
        sys.exit(str(error))
