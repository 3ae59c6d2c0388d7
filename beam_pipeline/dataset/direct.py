"""Writing a large file past the page cache, from a second thread.

Filling the cache costs more processor time than all the rest of writing a dataset, and pushes out the items that are
still to be read. A direct write costs next to none, and goes on while the next block is made. Where the file system
refuses it, or the disk proves slower than the cache, the rest of the file is written as usual.
"""

import contextlib
import errno
import fcntl
import mmap
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

BLOCK = 4 << 20
_DIRECT = getattr(os, "O_DIRECT", 0)
_TRIAL, _SLOWEST = 8, 300e6  # blocks before the disk is judged, and bytes a second that it must then have taken


@contextlib.contextmanager
def direct_writes(descriptor: int) -> Iterator[Callable[[Any], None]]:
    """Gives a function that writes a chunk of bytes. One buffer is filled while another is written."""
    file, pending, filled = _File(descriptor), Future[None](), 0
    pending.set_result(None)
    buffers = [memoryview(mmap.mmap(-1, BLOCK, mmap.MAP_PRIVATE)) for _ in range(2)]  # aligned to pages

    def write(data: Any) -> None:
        nonlocal pending, filled
        chunk = memoryview(data)
        while len(chunk):
            count = min(len(chunk), BLOCK - filled)
            buffers[0][filled : filled + count] = chunk[:count]
            filled, chunk = filled + count, chunk[count:]
            if filled == BLOCK:
                pending.result()
                pending, filled = writer.submit(file.write, buffers[0]), 0
                buffers.reverse()

    with ThreadPoolExecutor(1) as writer:
        yield write
        pending.result()
        file.write(buffers[0][:filled])


class _File:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._flags = descriptor, fcntl.fcntl(descriptor, fcntl.F_GETFL)
        self._direct, self._blocks, self._seconds = bool(_DIRECT), 0, 0.0

    def write(self, block: memoryview) -> None:
        slow = self._blocks >= _TRIAL and self._blocks * BLOCK < _SLOWEST * self._seconds
        self._direct &= len(block) == BLOCK and not slow
        start = time.monotonic()
        while len(block):
            try:
                fcntl.fcntl(self._descriptor, fcntl.F_SETFL, self._flags | _DIRECT * self._direct)
                block = block[os.write(self._descriptor, block) :]
            except OSError as error:
                if not (self._direct and error.errno == errno.EINVAL):
                    raise
                self._direct = False
        self._blocks, self._seconds = self._blocks + 1, self._seconds + time.monotonic() - start
