"""Publishing in an object store. Files stay in DIR/run-*/, and the commit is putting DIR/manifest.json.

A store has no lock. Two runs cannot mix, since each manifest names one folder, and the later commit wins.
"""

import contextlib
import dataclasses
import json
import os
import socket
import time
from collections.abc import Iterator

from beam_pipeline import storage
from beam_pipeline.dataset.manifest import NAME, DataFile, Manifest
from beam_pipeline.dataset.output import Output
from beam_pipeline.dataset.runs import RUN_NAME, WORK, already_there, in_the_way
from beam_pipeline.errors import DataError

_OWNER = "owner.json"
_ABANDONED_AFTER = 7 * 24 * 3600  # seconds, for a run begun on another machine


class StorePublisher:
    def __init__(self, output: Output, run: str) -> None:
        self._output, self._run = output, run
        self._manifest = storage.join(output.path, NAME)
        self.folder = storage.join(output.path, run)

    def check(self) -> None:
        if self._current() and not self._output.overwrite:
            raise already_there(self._output.path)

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        self.check()
        owner = {"host": _machine(), "pid": os.getpid(), "time": time.time()}
        storage.write_bytes(storage.join(self.folder, _OWNER), json.dumps(owner).encode())
        try:
            yield
        finally:
            self._tidy()

    def commit(self, manifest: Manifest) -> Manifest:
        self.check()
        old, manifest = self._current(), _moved(manifest, self._run)
        storage.write_bytes(self._manifest, manifest.to_json())
        with contextlib.suppress(DataError):  # the dataset is published, and the next run clears what is left
            for file in [*old.files, *old.side_files.values()] if old else ():
                if RUN_NAME.fullmatch(run := file.path.partition("/")[0]) and run != self._run:
                    storage.remove(storage.join(self._output.path, file.path))
        return manifest

    def committed(self) -> bool:
        return _run_of(self._current()) == self._run

    def publish_unclaimed(self, manifest: Manifest) -> None:
        """For a pipeline that has no launcher to hold the output while it runs."""
        self.commit(manifest)
        self._tidy()

    def _current(self) -> Manifest | None:
        if storage.stat(self._manifest) is None:
            return None
        data = storage.read_bytes(self._manifest)
        try:
            return Manifest.from_json(data, self._manifest)
        except DataError:
            raise in_the_way(self._manifest) from None

    def _tidy(self) -> None:
        """A failure here must neither hide the run's own nor fail a run that has committed."""
        with contextlib.suppress(DataError):
            self._clear_leftovers()

    def _clear_leftovers(self) -> None:
        """Removes what this run and abandoned ones left, but for the published dataset.

        A folder is ours to clear only while it has its owner file, so that goes last. The file of the published run
        stays, so that the folder is still known as ours if a kill interrupts its replacement.
        """
        runs: dict[str, list[str]] = {}
        for file in storage.list_prefix(storage.join(self._output.path, "run-")):
            run = file.path.removeprefix(storage.join(self._output.path, "")).partition("/")[0]
            if RUN_NAME.fullmatch(run):
                runs.setdefault(run, []).append(file.path)
        over = {run: paths for run, paths in runs.items() if run == self._run or self._is_over(run, paths)}
        current = self._current()  # read last: a run that is over can no longer commit
        for run, paths in over.items():
            folder = storage.join(self._output.path, run)
            published = _run_of(current) == run
            for path in sorted(paths, key=lambda each: each == storage.join(folder, _OWNER)):
                if not published or path.startswith(storage.join(folder, WORK, "")):
                    storage.remove(path)
            if published and run == self._run:
                storage.write_bytes(storage.join(folder, _OWNER), b'{"ended": true}')

    def _is_over(self, run: str, paths: list[str]) -> bool:
        path = storage.join(self._output.path, run, _OWNER)
        if path not in paths:
            return False
        try:
            owner = json.loads(storage.read_bytes(path))
            if "ended" in owner:
                return True
            if owner["host"] == _machine():
                return not is_running(owner["pid"])
            return time.time() - owner["time"] > _ABANDONED_AFTER
        except (ValueError, KeyError, TypeError):  # not our file, or another run has just removed it
            return False


def _machine() -> str:
    """Where a process id means something. Containers can share a host's name without seeing its processes."""
    namespace = "/proc/self/ns/pid"
    return f"{socket.gethostname()} {os.readlink(namespace) if os.path.islink(namespace) else ''}"


def _run_of(manifest: Manifest | None) -> str | None:
    return manifest.files[0].path.partition("/")[0] if manifest else None


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def _moved(manifest: Manifest, run: str) -> Manifest:
    def moved(file: DataFile) -> DataFile:
        return dataclasses.replace(file, path=f"{run}/{file.path}")

    folds = [
        dataclasses.replace(
            fold, splits={name: [f"{run}/{path}" for path in paths] for name, paths in fold.splits.items()}
        )
        for fold in manifest.folds
    ]
    side_files = {name: moved(file) for name, file in manifest.side_files.items()}
    return dataclasses.replace(manifest, files=list(map(moved, manifest.files)), side_files=side_files, folds=folds)
