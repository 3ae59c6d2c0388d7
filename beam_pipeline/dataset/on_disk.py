"""Publishing on a disk. Every name in DIR is a link through DIR/.pairfold/current, and the commit switches that one."""

import contextlib
import errno
import fcntl
import os
import shutil
import time
from collections.abc import Iterator

from beam_pipeline import storage
from beam_pipeline.dataset.links import fold_links, make_links
from beam_pipeline.dataset.manifest import NAME, Manifest
from beam_pipeline.dataset.output import Output
from beam_pipeline.dataset.runs import RUN_NAME, WORK, already_there, in_the_way
from beam_pipeline.errors import DataError

HOME = ".pairfold"
_CURRENT, _NEXT, _LOCK = "current", "next", "lock"
_LOCK_WAIT = 1.0  # seconds: the workers of a killed run hold its lock for a moment longer


class DiskPublisher:
    def __init__(self, output: Output, run: str) -> None:
        self._output, self._run = output, run
        self._root = os.path.realpath(os.path.expanduser(output.path))
        self._home = os.path.join(self._root, HOME)
        self.folder = os.path.join(self._home, run)

    def check(self) -> None:
        """Refuses early what `commit` would refuse."""
        if os.path.exists(os.path.join(self._root, NAME)) and not self._output.overwrite and self._ours(NAME):
            raise already_there(self._output.path)
        self._check_free({NAME, *(("parts", "folds") if self._output.layout == "parts" else ())})

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        created = not os.path.exists(self._root)
        with self._lock():
            try:
                self.check()
                self._tidy()
                os.makedirs(os.path.join(self.folder, WORK))
                yield
            finally:
                self._tidy()
                if self._current() is None:
                    self._vacate(created)

    def commit(self, manifest: Manifest) -> Manifest:
        self.check()
        shutil.rmtree(os.path.join(self.folder, WORK))
        for file in storage.list_files(self.folder):
            if file.path.endswith(".partial"):  # left by an attempt that the runner gave up on
                storage.remove(file.path)
        make_links(self.folder, manifest)
        storage.write_bytes(os.path.join(self.folder, NAME), manifest.to_json())
        names = set(os.listdir(self.folder))
        self._check_free(names)
        for name in sorted(names):  # these lead nowhere until the switch
            if not self._ours(name):
                os.symlink(f"{HOME}/{_CURRENT}/{name}", os.path.join(self._root, name))
        replacing = self._current() is not None
        if replacing:  # a power cut must not cost the old dataset before the new one is on the disk
            _flush([os.path.join(root, name) for root, _, files in os.walk(self.folder) for name in ("", *files)])
        storage.remove(os.path.join(self._home, _NEXT))
        os.symlink(self._run, os.path.join(self._home, _NEXT))
        os.replace(os.path.join(self._home, _NEXT), os.path.join(self._home, _CURRENT))
        if replacing:
            _flush([self._home])
        return manifest

    def committed(self) -> bool:
        return self._current() == self._run

    def publish_unclaimed(self, manifest: Manifest) -> None:
        """For a pipeline that has no launcher to hold the output while it runs."""
        with self._lock():
            self.commit(manifest)
            self._tidy()

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        path, deadline = os.path.join(self._home, _LOCK), time.monotonic() + _LOCK_WAIT
        while True:
            try:
                os.makedirs(self._home, exist_ok=True)
                descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)
            except OSError as error:
                raise DataError(
                    f"cannot write to {self._output.path}: {error.strerror}. Choose another --output."
                ) from None
            try:
                if _take(descriptor, path):
                    yield
                    return
            finally:
                os.close(descriptor)
            if time.monotonic() > deadline:
                raise DataError(f"another run is writing to {self._output.path}. Wait, or choose another --output.")
            time.sleep(0.05)

    def _current(self) -> str | None:
        link = os.path.join(self._home, _CURRENT)
        return os.readlink(link) if os.path.islink(link) else None

    def _ours(self, name: str) -> bool:
        path = os.path.join(self._root, name)
        return os.path.islink(path) and os.readlink(path) == f"{HOME}/{_CURRENT}/{name}"

    def _check_free(self, names: set[str]) -> None:
        for name in sorted(names):
            if os.path.lexists(os.path.join(self._root, name)) and not self._ours(name):
                raise in_the_way(os.path.join(self._output.path, name))
        if current := self._current():
            self._check_only_ours(os.path.join(self._home, current))

    def _check_only_ours(self, old: str) -> None:
        """A file saved to DIR/folds/0/, say, lies in the old run's folder, and would go with it."""
        try:
            manifest = Manifest.from_json(storage.read_bytes(os.path.join(old, NAME)), NAME)
        except DataError as error:
            raise DataError(
                f"cannot tell which files in {self._output.path} are ours, so remove it first: {error}"
            ) from None
        ours = {NAME, *fold_links(manifest), *(file.path for file in [*manifest.files, *manifest.side_files.values()])}
        for file in storage.list_files(old):
            if (name := os.path.relpath(file.path, old)) not in ours:
                raise in_the_way(os.path.join(self._output.path, name))

    def _tidy(self) -> None:
        """Removes other runs' folders, and those of our links that lead nowhere."""
        current = self._current()
        for name in sorted(os.listdir(self._home)):
            if RUN_NAME.fullmatch(name) and name != current:
                shutil.rmtree(os.path.join(self._home, name))
        storage.remove(os.path.join(self._home, _NEXT))
        for name in sorted(os.listdir(self._root)):
            if self._ours(name) and not os.path.exists(os.path.join(self._root, name)):
                storage.remove(os.path.join(self._root, name))

    def _vacate(self, created: bool) -> None:
        """Leaves no trace of a first run that failed."""
        storage.remove(os.path.join(self._home, _LOCK))
        for folder in [self._home, self._root][: 1 + created]:
            try:
                os.rmdir(folder)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise


def _take(descriptor: int, path: str) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), os.stat(path))  # its last holder may have removed it
    except (BlockingIOError, FileNotFoundError):
        return False


def _flush(paths: list[str]) -> None:
    for path in paths:
        if not os.path.islink(path):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
