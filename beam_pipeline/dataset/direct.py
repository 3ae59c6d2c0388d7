"""Writing a large file past the page cache, from a second thread.

Filling the cache costs more processor time than all the rest of writing a dataset, and pushes out the items that are
still to be read. A direct write costs next to none, and goes on while the next block is made. But the disk may not keep
up, and the processor then has time to spare. So each wait for the disk is followed by a spell of writing to the cache.
Where the file system refuses direct writes, the file is written as usual. A third thread flushes what has been written
so far, so that the commit's own flush has little left to wait for.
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

from beam_pipeline.dataset.disk import flush_open

BLOCK = 4 << 20
_DIRECT = getattr(os, "O_DIRECT", 0)
FLUSH_EVERY = 32 << 20  # bytes, at least
_SPELL = 3  # seconds of writing to the cache for each second of waiting


@contextlib.contextmanager
def direct_writes(descriptor: int) -> Iterator[Callable[[Any], None]]:
    """Gives a function that writes a chunk of bytes. One buffer is filled while another is written."""
    file, pending, filled = _File(descriptor), Future[None](), 0
    pending.set_result(None)
    flushing, unflushed = pending, 0
    buffers = [memoryview(mmap.mmap(-1, BLOCK, mmap.MAP_PRIVATE)) for _ in range(2)]  # aligned to pages

    def write(data: Any) -> None:
        nonlocal pending, filled, flushing, unflushed
        chunk = memoryview(data)
        while len(chunk):
            count = min(len(chunk), BLOCK - filled)
            buffers[0][filled : filled + count] = chunk[:count]
            filled, chunk = filled + count, chunk[count:]
            if filled == BLOCK:
                start = time.monotonic()
                pending.result()
                file.waited(time.monotonic() - start)
                pending, filled = writer.submit(file.write, buffers[0]), 0
                buffers.reverse()
                if (unflushed := unflushed + BLOCK) >= FLUSH_EVERY and flushing.done():
                    flushing.result()  # the system reports a failed write only once
                    flushing, unflushed = flusher.submit(flush_open, descriptor), 0

    with ThreadPoolExecutor(1) as flusher, ThreadPoolExecutor(1) as writer:
        yield write
        pending.result()
        file.write(buffers[0][:filled])
        flushing.result()


class _File:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._flags = descriptor, fcntl.fcntl(descriptor, fcntl.F_GETFL)
        self._allowed, self._direct, self._spell = bool(_DIRECT), False, 0.0

    def waited(self, seconds: float) -> None:
        """Records how long the caller waited for the last block to be written."""
        self._spell += _SPELL * seconds * self._direct

    def write(self, block: memoryview) -> None:
        self._direct, start = self._allowed and len(block) == BLOCK and self._spell <= 0, time.monotonic()
        while len(block):
            try:
                fcntl.fcntl(self._descriptor, fcntl.F_SETFL, self._flags | _DIRECT * self._direct)
                block = block[os.write(self._descriptor, block) :]
            except OSError as error:
                if not (self._direct and error.errno == errno.EINVAL):
                    raise
                self._allowed = self._direct = False
        self._spell -= (time.monotonic() - start) * (not self._direct)
