"""The floor for vectors in Parquet: `python -m benchmarks.unpacked FILE ARGS...` unpacks FILE, and runs pairfold ARGS.

A build from TFRecords leaves its vectors in the input. Those in Parquet cannot be picked one by one, so any build in
bounded memory must decode and save them first. This does only that, once and on both cores.
"""

import sys
import tempfile
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO

from beam_pipeline.cli import main

_ROWS, _WAITING = 2000, 4


def unpack(path: Path) -> list[IO[bytes]]:
    """The files have no names, so they go with the process and are never flushed."""
    import pyarrow.parquet as pq

    files: list[IO[bytes]] = []
    pending = deque[Future[int]]()
    with ThreadPoolExecutor(2) as savers:
        for batch in pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20).iter_batches(_ROWS, use_threads=False):
            files.append(tempfile.TemporaryFile(dir=path.parent))  # noqa: SIM115
            pending.append(savers.submit(files[-1].write, batch["vec"].values.buffers()[1]))
            if len(pending) > _WAITING:
                pending.popleft().result()
    return files


if __name__ == "__main__":
    main.share_one_heap()
    saved = unpack(Path(sys.argv[1]))
    main.run(sys.argv[2:])
