"""Running a recipe: find the inputs, hold the output, run the pipeline, and commit."""

import contextlib
import glob
import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam

from beam_pipeline import storage
from beam_pipeline.dataset import job_file, publish, temp_folder
from beam_pipeline.dataset.manifest import Manifest
from beam_pipeline.dataset.on_store import is_running
from beam_pipeline.dataset.runs import WORK, in_the_way, new_run
from beam_pipeline.engine.grouping import Shuffling
from beam_pipeline.engine.scratch import spill_tables
from beam_pipeline.errors import DataError, JobLost, UsageError
from beam_pipeline.job.job import Input, Job
from beam_pipeline.job.ledger import Ledger
from beam_pipeline.recipes.request import Request
from beam_pipeline.runners import progress
from beam_pipeline.runners.launch import Runner
from beam_pipeline.runners.package import libraries_for

_LARGE_INPUT = 1 << 35
_REMOVERS = 8
_SMALLEST_INPUT = 16 << 10  # any file is at least as much work as this many bytes
_BUNDLE_ALLOWANCE = 128 << 20  # a few bundles at once fit Flink's default heap


def build_dataset(request: Request, runner: Runner) -> Manifest:
    output = request.recipe.output
    location = _check_places(request, runner)
    inputs, provenance = request.find()
    size = sum(max(each.file.size, _SMALLEST_INPUT) for each in inputs)
    publisher = publish.publisher(output, new_run())
    with publisher.claim(remote=not runner.local):
        _check_apart(inputs, publisher.replaces)
        _check_name_is_free(output.path, publisher.replaces)
        with contextlib.ExitStack() as held:
            temp = held.enter_context(temp_folder.held(location, publisher.folder)) if location else None
            scratch = held.enter_context(_scratch(temp or publisher.folder)) if runner.local else None
            job = Job(output, publisher.folder, _shuffling(runner, size, scratch), temp=temp)
            job.save_inputs(inputs)
            provenance.save(job)
            publish.remember_inputs(publisher.folder, [each.file for each in inputs])
            try:
                _run(request, job, runner)
            except JobLost:
                raise
            except Exception:
                _check_unchanged(inputs)  # if one changed, that is the cause
                raise
        _check_unchanged(inputs)
        progress.report("publishing")
        return publisher.commit(publish.staged(publisher.folder))


def rehearse(request: Request, runner: Runner) -> None:
    """A dry run, which opens no store: the graph does not depend on the files."""
    location, output = _check_places(request, runner), request.recipe.output
    folder = storage.join(output.path, new_run())
    temp = temp_folder.path_of(location, folder) if location else None
    _run(request, Job(output, folder, _shuffling(runner, 0, None), temp=temp), runner)


def _check_places(request: Request, runner: Runner) -> str | None:
    """Refuses places that the workers cannot use, and gives that of their scratch files, if one was asked for."""
    output = request.recipe.output
    runner.check_paths(_paths(request))
    runner.check_disk(output.path, None if output.layout == "copies" else output.shard_size)
    return runner.temp_location(output.path)


def _shuffling(runner: Runner, input_bytes: int, scratch: str | None) -> Shuffling:
    """A job for Dataflow is always built for a large input, so that a dry run builds the same graph."""
    return Shuffling(runner.parallelism(input_bytes), scratch, runner.name == "dataflow" or input_bytes > _LARGE_INPUT)


def _run(request: Request, job: Job, runner: Runner) -> None:
    def build(pipeline: beam.Pipeline) -> None:
        request.recipe.build(pipeline, job, Ledger())
        if runner.holds_bundles:
            spill_tables(pipeline, job.work, _BUNDLE_ALLOWANCE)
        elif job.shuffling.scratch:
            spill_tables(pipeline, job.shuffling.scratch)

    libraries = libraries_for({**_paths(request), "work": [job.work]})
    runner.run(build, job.shuffling.workers, libraries, job.shuffling.scratch)


def _paths(request: Request) -> dict[str, Sequence[str]]:
    return {**request.patterns(), "output": [request.recipe.output.path]}


def _check_name_is_free(output: str, replaces: Callable[[str], bool]) -> None:
    """The commit would refuse a job.toml of the user's own too, but only after all the work."""
    path = os.path.join(os.path.expanduser(output), job_file.NAME)
    if storage.is_local(path) and os.path.exists(path) and not replaces(path):
        raise in_the_way(path)


def _check_apart(inputs: list[Input], replaces: Callable[[str], bool]) -> None:
    """Refuses to replace a dataset whose files are the input: they would be removed with it."""
    for each in inputs:
        if replaces(each.file.path):
            raise UsageError(
                f"{each.shown} is an input and part of the dataset to be replaced. Choose another --output."
            )


def _check_unchanged(inputs: list[Input]) -> None:
    for each, now in zip(inputs, storage.stat_all([each.file.path for each in inputs]), strict=True):
        if now != each.file:
            raise DataError(f"{each.shown} changed during the run. Nothing was written. Run again when it is complete.")


@contextlib.contextmanager
def _scratch(run_folder: str) -> Iterator[str]:
    """Under the run's folder if that is on a disk, since the system's temporary one is often small or in memory."""
    if storage.is_local(run_folder):
        folder = os.path.join(run_folder, WORK, "scratch")
        os.makedirs(folder)
    else:
        prefix = os.path.join(tempfile.gettempdir(), f"pairfold-{os.getuid()}-{socket.gethostname()}-")
        for left in glob.glob(glob.escape(prefix) + "[0-9]*-*"):
            if (pid := left.removeprefix(prefix).partition("-")[0]).isdigit() and not is_running(int(pid)):
                shutil.rmtree(left, ignore_errors=True)
        folder = tempfile.mkdtemp(prefix=f"{prefix}{os.getpid()}-")
    try:
        with storage.writing_to(folder):
            yield folder
    finally:
        with contextlib.suppress(OSError), ThreadPoolExecutor(_REMOVERS) as pool:  # a removal may wait for the disk
            pool.map(os.unlink, os.scandir(folder))
        shutil.rmtree(folder, ignore_errors=True)
