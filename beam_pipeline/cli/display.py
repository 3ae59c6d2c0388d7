"""Progress on standard error: a live line on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.cli.terminal import size
from beam_pipeline.runners.progress import Listener

_PLAIN_EVERY = 10.0  # seconds


@dataclass
class _Stage:
    name: str
    unit: str
    total: int | None
    began: float
    done: int = 0
    last: float = field(default_factory=time.monotonic)

    def line(self) -> str:
        if not self.unit:
            return self.name
        count = size if self.unit == "bytes" else lambda rows: f"{rows:,.0f} rows"
        of = f" of {size(self.total)}" if self.total else ""
        return f"{self.name}: {count(self.done)}{of}, {count(self.done / max(self.last - self.began, 1e-3))}/s"


class _Display:
    """It starts no thread until the first news, by when the workers have been forked."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stages: dict[str, _Stage] = {}
        self._stage: _Stage | None = None
        self._live: Any = None
        self._heard = self._printed = time.monotonic()

    def __call__(self, name: str, amount: int, unit: str, total: int | None) -> None:
        with self._lock:
            now, new = time.monotonic(), name not in self._stages
            stage = self._stages.setdefault(name, _Stage(name, unit, total, self._heard))
            stage.done, stage.last, self._heard = stage.done + amount, now, now
            if sys.stderr.isatty():
                self._update(stage)
            elif stage is not self._stage and (new or unit):
                self._finish_stage()
                self._stage = stage
                if not unit:
                    self._print(stage)
            elif now - self._printed > _PLAIN_EVERY:
                self._print(stage)

    def _update(self, stage: _Stage) -> None:
        if self._live is None:
            from rich import console, progress

            columns = progress.SpinnerColumn(), progress.TextColumn("{task.description}"), progress.TimeElapsedColumn()
            self._live = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            self._live.add_task("", total=None)
            self._live.start()
        self._live.update(self._live.task_ids[0], description=stage.line())

    def _print(self, stage: _Stage) -> None:
        self._printed = time.monotonic()
        print(stage.line(), file=sys.stderr, flush=True)

    def _finish_stage(self) -> None:
        if self._stage and self._stage.unit:
            self._print(self._stage)

    def close(self) -> None:
        if self._live:
            self._live.stop()


@contextlib.contextmanager
def shown() -> Iterator[Listener]:
    with contextlib.closing(_Display()) as display:
        yield display
