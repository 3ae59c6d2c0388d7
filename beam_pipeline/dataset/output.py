"""The settings of where and how a dataset is written."""

import math
from dataclasses import dataclass

from beam_pipeline.errors import UsageError

LAYOUTS = ("parts", "plain", "copies")


@dataclass(frozen=True)
class Output:
    path: str
    overwrite: bool = False
    compression: str = "none"
    shard_size: int = 256_000_000
    layout: str = "parts"
    max_rejected: str = "0"  # a count, or a share of the rows read such as "0.5%"

    def __post_init__(self) -> None:
        if not self.path:
            raise UsageError("--output is empty. Name a folder.")
        if self.compression not in ("none", "gzip"):
            raise UsageError(f"--compression {self.compression} is unknown. Choose none or gzip.")
        if self.layout not in LAYOUTS:
            raise UsageError(f"--layout {self.layout} is unknown. Choose parts, plain or copies.")
        if self.shard_size < 1:
            raise UsageError(f"--shard-size {self.shard_size} is out of range. Give a size such as 256MB.")
        self.budget(0)

    def budget(self, rows: int) -> int:
        """How many of so many rows may be rejected."""
        text = self.max_rejected
        try:
            if text.endswith("%") and 0 <= float(text[:-1]) <= 100:
                return math.floor(rows * float(text[:-1]) / 100 + 1e-9)
            if int(text) >= 0:
                return int(text)
        except ValueError:
            pass
        raise UsageError(f"--max-rejected {text} is neither a count nor a share. Give one such as 10 or 0.5%.")
