"""folds/: relative links into parts/, for readers that take a glob."""

import os
import posixpath

from beam_pipeline.dataset.manifest import Manifest


def fold_links(manifest: Manifest) -> dict[str, str]:
    """Each link's path in the dataset, and the data file that it leads to."""
    links = {}
    for fold in manifest.folds:
        for split, paths in fold.splits.items():
            for index, path in enumerate(path for path in paths if path.startswith("parts/")):
                suffix = path[path.index(".tfrecord") :]
                links[f"folds/{fold.name}/{split}-{index:05d}-of-{len(paths):05d}{suffix}"] = path
    return links


def make_links(root: str, manifest: Manifest) -> None:
    for link, target in fold_links(manifest).items():
        os.makedirs(os.path.join(root, posixpath.dirname(link)), exist_ok=True)
        os.symlink(f"../../{target}", os.path.join(root, link))
