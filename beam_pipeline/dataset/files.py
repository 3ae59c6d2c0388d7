"""Writing one file of a dataset, and measuring it on the way."""

import contextlib
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import google_crc32c

from beam_pipeline import storage
from beam_pipeline.dataset.direct import direct_writes
from beam_pipeline.dataset.manifest import DataFile

_GZIP_LEVEL = 4  # within a few percent of level 6 in size, in about half the time


class MeasuredFile:
    """A file that is being written. It appears at its path only if it is closed."""

    def __init__(self, path: str, gzip: bool = False) -> None:
        self._crc = self._size = 0
        self._packer = zlib.compressobj(_GZIP_LEVEL, wbits=31) if gzip else None
        self._open = contextlib.ExitStack()
        sink = self._open.enter_context(storage.create(path))
        self._write: Callable[[Any, bool], object] = lambda data, flush: sink.write(data)
        if storage.is_local(path):
            self._write = self._open.enter_context(direct_writes(sink.fileno()))

    def write(self, chunks: Iterable[Any], slow: bool = False) -> None:
        """Each chunk need be valid only until the next is asked for. An exception discards the file.

        `slow` says that the chunks take longer to make than to write, so that the disk has time to flush them.
        """
        with self._open:
            for chunk in chunks:
                self._store(self._packer.compress(chunk) if self._packer else chunk, slow)
            self._open = self._open.pop_all()

    def _store(self, data: Any, flush: bool = False) -> None:
        self._crc, self._size = google_crc32c.extend(self._crc, data), self._size + len(data)
        self._write(data, flush)

    def close(self) -> None:
        with self._open:
            if self._packer:
                self._store(self._packer.flush())

    def entry(self, path: str, records: int) -> DataFile:
        return DataFile(path, records, self._size, f"{self._crc:08x}")


def write_file(folder: str, path: str, chunks: Iterable[Any], records: int) -> DataFile:
    file = MeasuredFile(storage.join(folder, path))
    file.write(chunks)
    file.close()
    return file.entry(path, records)
