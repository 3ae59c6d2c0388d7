"""Where a report's two files go, which is never among the dataset's own."""

import os
import posixpath
from typing import NamedTuple

from beam_pipeline import storage
from beam_pipeline.dataset.manifest import Manifest
from beam_pipeline.dataset.on_disk import HOME
from beam_pipeline.dataset.runs import RUN_NAME
from beam_pipeline.errors import UsageError


class Destination(NamedTuple):
    page: str
    statistics: str

    def absolute(self) -> "Destination":
        return Destination(*(os.path.abspath(path) if storage.is_local(path) else path for path in self))


def destination(output: str, folder: str, manifest: Manifest) -> Destination:
    page = os.path.expanduser(output)
    stem, suffix = posixpath.splitext(page)
    if suffix.lower() not in (".html", ".htm"):  # which also keeps a slip from costing an input or the manifest
        raise UsageError(f"--output {output} is not the name of a page. Give one that ends in .html.")
    found = Destination(page, f"{stem}.statistics.pbtxt")
    for path in found:
        if os.path.isdir(path):
            raise UsageError(f"{path} is a folder. Choose another --output.")
    if _among_the_data(page, os.path.expanduser(folder), manifest):
        raise UsageError(f"--output {output} is among a dataset's own files. Put it beside manifest.json or elsewhere.")
    return found


def _among_the_data(page: str, folder: str, manifest: Manifest) -> bool:
    page, folder = (os.path.realpath(path) if storage.is_local(path) else path for path in (page, folder))
    if HOME in page.split("/"):
        return True
    first = page.removeprefix(storage.join(folder, "")).partition("/")[0]
    ours = {"parts", "folds", *(file.path.partition("/")[0] for file in manifest.files)}
    return first in ours or bool(RUN_NAME.fullmatch(first))
