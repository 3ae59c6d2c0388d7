"""From paths, globs and URLs to files."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Sequence

from beam_pipeline.errors import DataError
from beam_pipeline.storage.backend import File
from beam_pipeline.storage.files import is_local, list_prefix, stat


def match(patterns: Iterable[str]) -> list[File]:
    """The files of each pattern in turn, sorted by path. A file that is matched twice is listed once."""
    files: dict[str, File] = {}
    for pattern in patterns:
        for file in sorted(_match(pattern), key=lambda each: each.path):
            files.setdefault(os.path.realpath(file.path) if is_local(file.path) else file.path, file)
    return list(files.values())


def _match(pattern: str) -> list[File]:
    if is_local(pattern):
        pattern = os.path.expanduser(pattern)
    if exact := stat(pattern):  # first, so that brackets in a real name are no glob
        return [exact]
    if found := _on_disk(pattern) if is_local(pattern) else _in_store(pattern):
        return found
    if os.path.isdir(pattern):
        raise DataError(f"{pattern} is a folder. Name its files with a pattern, such as '{pattern.rstrip('/')}/*'.")
    if os.path.exists(pattern):
        raise DataError(f"{pattern} is not a regular file, and inputs are read twice. Save it to a file first.")
    raise DataError(f"no file matches {pattern}. Check the path.")


def _on_disk(pattern: str) -> list[File]:
    folder = os.path.dirname(pattern)
    while folder and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    paths = glob.glob(glob.escape(folder) + pattern[len(folder) :], recursive=True)
    return [file for file in map(stat, paths) if file]


def _in_store(pattern: str) -> list[File]:
    prefix = re.split(r"[*?\[]", pattern)[0]
    return [file for file in list_prefix(prefix) if _fits(file.path.split("/"), pattern.split("/"))]


def _fits(names: Sequence[str], patterns: Sequence[str]) -> bool:
    if not names or not patterns:
        return not names and not patterns
    if patterns[0] == "**":
        return any(_fits(names[skip:], patterns[1:]) for skip in range(len(names) + 1))
    return fnmatch.fnmatchcase(names[0], patterns[0]) and _fits(names[1:], patterns[1:])
