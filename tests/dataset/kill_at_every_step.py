"""Publishes a copy of a dataset again and again, killed just before the first, second, ... change to the disk.

Usage: kill_at_every_step.py OLD|- NEW FOLDER. Attempt N is left in FOLDER/N; the last one was not killed.
"""

import itertools
import os
import shutil
import signal
import sys

from beam_pipeline.dataset import publish
from beam_pipeline.dataset.output import Output
from beam_pipeline.dataset.reader import open_dataset
from beam_pipeline.dataset.runs import new_run

CHANGES = {"os.symlink", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link"}


def republish(source, output):
    dataset = open_dataset(source)
    publisher = publish.publisher(Output(str(output), True, layout=dataset.manifest.settings["layout"]), new_run())
    with publisher.claim():
        for file in [*dataset.manifest.files, *dataset.manifest.side_files.values()]:
            os.makedirs(os.path.dirname(f"{publisher.folder}/{file.path}"), exist_ok=True)
            os.link(f"{dataset.root}/{file.path}", f"{publisher.folder}/{file.path}")
        publish.stage(publisher.folder, dataset.manifest)
        publisher.commit(publish.staged(publisher.folder))


def die_at(step):
    steps = itertools.count()

    def hook(event, arguments):
        if (event in CHANGES or (event == "open" and arguments[2] & os.O_CREAT)) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


if __name__ == "__main__":
    old, new, folder = sys.argv[1:]
    os.fsync = lambda _: None  # a killed process loses nothing that it has written
    for step in itertools.count():
        if old != "-":
            shutil.copytree(old, f"{folder}/{step}", symlinks=True)
        if (child := os.fork()) == 0:
            die_at(step)
            republish(new, f"{folder}/{step}")
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(status)
