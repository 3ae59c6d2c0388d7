"""Standard output and error that nobody reads any more, as after `| head`, must not end or fail a command."""

import io
import os
import sys
from typing import Any, TextIO


class _Unheard(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def survive_closed_output() -> None:
    sys.stdout, sys.stderr = _stream(1, sys.stdout), _stream(2, sys.stderr)


def _stream(descriptor: int, old: TextIO | None) -> TextIO:
    if old is None:  # closed from the start, so the next file to be opened would get its number
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    raw = _Unheard(descriptor, "w", closefd=False)
    prompt = descriptor == 2 or raw.isatty()
    return io.TextIOWrapper(io.BufferedWriter(raw), old.encoding if old else "utf-8", "backslashreplace", None, prompt)
