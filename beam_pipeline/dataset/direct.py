"""Writing a large file past the page cache, from a second thread.

Filling the cache costs more processor time than all the rest of writing a dataset, and pushes out the items that are
still to be read. A direct write costs next to none, and goes on while the next blocks are made. Where the file system
refuses direct writes, the file is written as usual.

A disk may keep direct writes in a cache of its own until it is told to flush. Where the processor sets the pace,
telling it so on the way leaves the commit little to wait for. Where the disk does, that only holds up the writes.
"""

import contextlib
import errno
import fcntl
import mmap
import os
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

BLOCK = 4 << 20
_BLOCKS = 4
_DIRECT = getattr(os, "O_DIRECT", 0)


def _ring() -> deque[memoryview]:
    """Blocks that are aligned to pages. Huge pages reach a virtual disk up to four times as fast as small ones."""
    memory = mmap.mmap(-1, _BLOCKS * BLOCK, mmap.MAP_PRIVATE)
    with contextlib.suppress(AttributeError, OSError):  # the system has none
        memory.madvise(mmap.MADV_HUGEPAGE)
    return deque(memoryview(memory)[at : at + BLOCK] for at in range(0, len(memory), BLOCK))


def write_directly(descriptor: int, chunks: Iterable[Any], flush: bool) -> None:
    """One block is filled while the others are written. With `flush`, each is flushed unless another is waiting."""
    file, ring, pending, filled = _File(descriptor), _ring(), deque[Future[None]](), 0
    latest: memoryview | None = None

    def store(block: memoryview) -> None:
        file.write(block)
        if flush and block is latest:
            file.flush()

    with ThreadPoolExecutor(1) as writer:
        for data in chunks:
            chunk = memoryview(data)
            while len(chunk):
                count = min(len(chunk), BLOCK - filled)
                ring[0][filled : filled + count] = chunk[:count]
                filled, chunk = filled + count, chunk[count:]
                if filled == BLOCK:
                    pending.append(writer.submit(store, latest := ring[0]))
                    ring.rotate(-1)
                    filled = 0
                    if len(pending) == _BLOCKS:
                        pending.popleft().result()
        for each in pending:
            each.result()
    file.write(ring[0][:filled])


class _File:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._flags = descriptor, fcntl.fcntl(descriptor, fcntl.F_GETFL)
        self._allowed = bool(_DIRECT)

    def write(self, block: memoryview) -> None:
        while len(block):
            direct = self._allowed and len(block) == BLOCK
            try:
                fcntl.fcntl(self._descriptor, fcntl.F_SETFL, self._flags | _DIRECT * direct)
                block = block[os.write(self._descriptor, block) :]
            except OSError as error:
                if not (direct and error.errno == errno.EINVAL):
                    raise
                self._allowed = False

    def flush(self) -> None:
        """An error must end the run, since the system reports a failed write only once."""
        if self._allowed:
            os.fdatasync(self._descriptor)
