"""Setting up the command's own process: a build imports less of Beam, and memory is kept for reuse."""

import argparse
import contextlib
import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator

# Beam imports each of these if it is installed, and does without it otherwise. A job on this machine's disks uses none.
_OPTIONAL = (
    "google.cloud",
    "google.api_core",
    "google.auth",
    "apitools",
    "boto3",
    "pandas",
    "pymongo",
    "bson",
    "dill",
    "apache_beam.io.gcp.bigquery",
)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class _Absent:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in _OPTIONAL:
            raise ModuleNotFoundError(f"{name} is left out of a local run", name=name)


def share_one_heap() -> None:
    """Arrow and NumPy would each keep a heap, and give back after every batch the pages that the next one needs.

    Call it before Arrow is imported: its Parquet reader does not follow `pyarrow.set_memory_pool`.
    """
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        for setting, size in ((_M_TRIM_THRESHOLD, 32 << 20), (_M_MMAP_THRESHOLD, 10 << 20)):
            ctypes.CDLL(None).mallopt(setting, size)


@contextlib.contextmanager
def importing_beam(flags: argparse.Namespace) -> Iterator[None]:
    """What this changes lasts, so it does nothing in a process that is not the command's own."""
    if not flags.own_process:
        yield
        return
    if not flags.beam_flags and not any("://" in str(value) for value in vars(flags).values()):
        sys.meta_path.insert(0, _Absent())
    gc.disable()  # the import makes many objects and no garbage
    try:
        from beam_pipeline.runners import beam_internals

        beam_internals.remember_signatures()
        beam_internals.end_bundles_promptly()
        yield
    finally:
        gc.freeze()
        gc.enable()
