"""Removing a local run's scratch files as soon as no later stage can read them.

A table's file is known only by its name, which travels in the elements. So it is spent once every buffer of the runner
that had its name has been read for the last time. Most files then go before the system has written them to the disk,
and the next ones take their place in the page cache.
"""

import os
import re
import uuid
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

_NAME = re.compile(rb"table-[0-9a-f]{32}")


def new_name() -> str:
    """For a file whose name is kept nowhere but in elements."""
    return f"table-{uuid.uuid4().hex}"


class Holders:
    """Which of the runner's buffers name each file in a folder. With no folder, it does nothing."""

    def __init__(self, folder: str | None) -> None:
        self._folder, self._remover = folder or "", ThreadPoolExecutor(1)  # a removal may wait for the disk
        self._names, self._counts = defaultdict[bytes, set[bytes]](set), Counter[bytes]()

    def note(self, buffer: bytes, elements: bytes) -> None:
        if self._folder:
            new = set(_NAME.findall(elements)) - self._names[buffer]
            self._names[buffer] |= new
            self._counts.update(new)

    def release(self, buffer: bytes) -> None:
        """A file that cannot be removed now goes with its folder, at the end of the run."""
        for name in self._names.pop(buffer, ()):
            self._counts[name] -= 1
            if not self._counts[name]:
                del self._counts[name]
                self._remover.submit(os.unlink, os.path.join(self._folder, name.decode()))

    def close(self) -> None:
        self._remover.shutdown(cancel_futures=True)
