"""Starts processes that outlive the script, and ends those very processes later. Linux only: it reads /proc."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Process:
    name: str
    pid: int
    # A pid can be given to a stranger once its process has ended; a pid with its start time cannot.
    started: int | None

    def is_running(self) -> bool:
        return self.started is not None and _start_time(self.pid) == self.started


def spawn(name: str, command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> Process:
    """Runs `command` in `folder` as the leader of a new process group, with its output in `folder/NAME.log`."""
    with open(folder / f"{name}.log", "wb") as log:
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    return Process(name, child.pid, _start_time(child.pid))


def end(processes: Sequence[Process], timeout: float = 10) -> None:
    """Kills each process with its children. The cluster keeps nothing that an orderly shutdown would save."""
    for process in processes:
        if process.is_running():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    deadline = time.monotonic() + timeout
    while any(process.is_running() for process in processes) and time.monotonic() < deadline:
        time.sleep(0.05)


def family(pid: int) -> Iterator[int]:
    """A process and its descendants."""
    yield pid
    with contextlib.suppress(OSError):  # it ended meanwhile
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from family(int(child))


def _start_time(pid: int) -> int | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else int(fields[19])
