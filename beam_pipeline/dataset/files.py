"""Writing one file of a dataset, and measuring it on the way."""

import contextlib
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import google_crc32c

from beam_pipeline import storage
from beam_pipeline.dataset.direct import write_directly
from beam_pipeline.dataset.manifest import DataFile

_GZIP_LEVEL = 4  # within a few percent of level 6 in size, in about half the time


class MeasuredFile:
    """A file that is written in one call. It appears at its path only if it is then closed."""

    def __init__(self, path: str, gzip: bool = False) -> None:
        self._path, self._gzip, self._open = path, gzip, contextlib.ExitStack()
        self._crc = self._size = 0

    def write(self, chunks: Iterable[Any], slow: bool = False) -> None:
        """Each chunk need be valid only until the next is asked for. An exception discards the file.

        `slow` says that the chunks take longer to make than to write, so that the disk has time to flush them.
        """
        measured = map(self._measured, _packed(chunks) if self._gzip else chunks)
        with contextlib.ExitStack() as failing:
            sink = failing.enter_context(storage.create(self._path))
            if storage.is_local(self._path):
                write_directly(sink.fileno(), measured, slow)
            else:
                for chunk in measured:
                    sink.write(chunk)
            self._open = failing.pop_all()

    def _measured(self, data: Any) -> Any:
        self._crc, self._size = google_crc32c.extend(self._crc, data), self._size + len(data)
        return data

    def close(self) -> None:
        self._open.close()

    def entry(self, path: str, records: int) -> DataFile:
        return DataFile(path, records, self._size, f"{self._crc:08x}")


def _packed(chunks: Iterable[Any]) -> Iterator[bytes]:
    packer = zlib.compressobj(_GZIP_LEVEL, wbits=31)
    yield from map(packer.compress, chunks)
    yield packer.flush()


def write_file(folder: str, path: str, chunks: Iterable[Any], records: int) -> DataFile:
    file = MeasuredFile(storage.join(folder, path))
    file.write(chunks)
    file.close()
    return file.entry(path, records)
