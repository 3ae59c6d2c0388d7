"""What the folder of one run is called, on a disk and in a store."""

import re
import uuid

from beam_pipeline.errors import DataError

RUN_NAME = re.compile(r"run-[0-9a-f]{16}")
WORK = "work"  # the part of a run's folder that is not published


def new_run() -> str:
    return f"run-{uuid.uuid4().hex[:16]}"


def already_there(path: str) -> DataError:
    return DataError(f"{path} already holds a dataset. Pass --overwrite to replace it, or choose another --output.")


def in_the_way(path: str) -> DataError:
    return DataError(f"{path} is in the way and was not put there by pairfold. Move it, or choose another --output.")
