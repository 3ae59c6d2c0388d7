"""What publishing needs of a file system: a lock, flushing, and a second name for a file."""

import contextlib
import errno
import fcntl
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from beam_pipeline.errors import DataError

_LOCK_WAIT = 1.0  # seconds: the workers of a killed run hold its lock for a moment longer
_FLUSHES_AT_ONCE = 16  # a file system serves those that wait together with one write of its journal


@contextlib.contextmanager
def locked(path: str, output: str) -> Iterator[None]:
    """Holds the lock file at `path`. `output` is the folder as the user named it."""
    deadline = time.monotonic() + _LOCK_WAIT
    while True:
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)
        except OSError as error:
            raise DataError(f"cannot write to {output}: {error.strerror}. Choose another --output.") from None
        try:
            if _take(descriptor, path):
                yield
                return
        finally:
            os.close(descriptor)
        if time.monotonic() > deadline:
            raise DataError(f"another run is writing to {output}. Wait, or choose another --output.")
        time.sleep(0.05)


def _take(descriptor: int, path: str) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), os.stat(path))  # its last holder may have removed it
    except (BlockingIOError, FileNotFoundError):
        return False


def flush(paths: Iterable[str]) -> None:
    """Returns once these files, and the names in these folders, would outlast a power cut."""
    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:
        list(pool.map(_flush, [path for path in paths if not os.path.islink(path)]))


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if hasattr(fcntl, "F_FULLFSYNC") and os.path.isdir(path):  # on macOS, fsync stops at the drive's own cache
            with contextlib.suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot flush a folder
            raise
    finally:
        os.close(descriptor)


def flush_tree(folder: str) -> None:
    """Flushes all that is in a folder, and the way to it."""
    found = list(os.walk(folder))
    flush(os.path.join(root, name) for root, _, files in found for name in files)
    flush([*(root for root, _, _ in found), *folders_above(folder)])


def folders_above(path: str) -> Iterator[str]:
    """Those that a run may have made or added a name to."""
    path = os.path.realpath(path)
    while not os.path.ismount(path) and os.access(path := os.path.dirname(path), os.R_OK | os.W_OK):
        yield path


def duplicate(original: str, target: str) -> None:
    """A hard link, or a copy on a file system that has none."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        os.link(original, target)
    except OSError:
        shutil.copyfile(original, target)


def remove_tree(path: str) -> None:
    """Removes a folder, a file or a link, if it is there."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def remove_if_empty(folder: str) -> None:
    try:
        os.rmdir(folder)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
