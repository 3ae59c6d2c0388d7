"""Writing one file of a dataset, and measuring it on the way."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import google_crc32c

from beam_pipeline import storage
from beam_pipeline.dataset.direct import write_chunks
from beam_pipeline.dataset.manifest import DataFile

_GZIP_LEVEL = 4  # within a few percent of level 6 in size, in about half the time


def write_file(folder: str, path: str, chunks: Iterable[Any], records: int, gzip: bool = False) -> DataFile:
    crc = size = 0

    def measured() -> Iterator[Any]:
        nonlocal crc, size
        for chunk in _gzipped(chunks) if gzip else chunks:
            crc, size = google_crc32c.extend(crc, chunk), size + len(chunk)
            yield chunk

    with storage.create(storage.join(folder, path)) as sink:
        if storage.is_local(folder):
            write_chunks(sink.fileno(), measured())
        else:
            sink.writelines(measured())
    return DataFile(path, records, size, f"{crc:08x}")


def _gzipped(chunks: Iterable[Any]) -> Iterator[bytes]:
    stream = zlib.compressobj(_GZIP_LEVEL, wbits=31)
    yield from map(stream.compress, chunks)
    yield stream.flush()
