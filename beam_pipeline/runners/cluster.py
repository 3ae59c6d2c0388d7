"""Submitting a pipeline to a cluster, with our package, and waiting for its end."""

import contextlib
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DebugOptions, GoogleCloudOptions, SetupOptions, TestOptions
from apache_beam.runners.runner import PipelineState

from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.runners import flink, package, progress

_CANCEL_SECONDS = 300


def submit(build: Callable[[beam.Pipeline], object], options: Any, name: str, libraries: tuple[str, ...]) -> None:
    """`libraries` are those that workers need beyond the usual ones."""
    flink.check_reachable(options)
    cloud = options.view_as(GoogleCloudOptions)  # where Beam keeps the name, for every runner
    cloud.job_name = cloud.job_name or f"pairfold-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    with _own_temporary_folder() as folder, flink.runner() if name == "flink" else contextlib.nullcontext() as runner:
        try:
            pipeline = beam.Pipeline(runner, options)
        except ValueError as error:
            raise UsageError(" ".join(["Beam refuses its options:", *str(error).splitlines()[1:]])) from None
        _ship(pipeline.options, folder, libraries)
        build(pipeline)
        result = pipeline.run()
        if not options.view_as(TestOptions).dry_run:
            _wait(result, options, name)


@contextlib.contextmanager
def _own_temporary_folder() -> Iterator[str]:
    """Staging makes temporary folders that Beam never removes, so within the block they go into this one."""
    with tempfile.TemporaryDirectory(prefix="pairfold-submit-") as folder:
        usual, tempfile.tempdir = tempfile.tempdir, folder
        try:
            yield folder
        finally:
            tempfile.tempdir = usual


def _ship(options: Any, folder: str, libraries: tuple[str, ...]) -> None:
    given, setup = options.get_all_options(drop_default=True), options.view_as(SetupOptions)
    # With an image or a package of their own, users have taken charge of what workers have.
    if not (given.get("sdk_container_image") or given.get("setup_file")):
        setup.extra_packages = [*(setup.extra_packages or ()), package.write_wheel(folder, libraries)]
    # The wheel's pins say what workers run; a list of everything installed here would only mislead.
    options.view_as(DebugOptions).add_experiment("disable_logging_submission_environment")


def _wait(result: Any, options: Any, name: str) -> None:
    job_name = options.view_as(GoogleCloudOptions).job_name
    progress.report(f"running on {name} as {job_name}")
    try:
        state = result.wait_until_finish()
    except KeyboardInterrupt:
        progress.report("cancelling the job")
        over = False
        try:
            with contextlib.suppress(Exception):  # the interruption is the news, even if the cluster does not answer
                over = _cancel(result, options, name)
        finally:
            if not over:
                progress.report(f"{job_name} may still be running: cancel it on {name}. It will publish nothing.")
        raise
    if state != PipelineState.DONE:
        raise DataError(f"the job ended as {state} on {name}. Nothing was written.")


def _cancel(result: Any, options: Any, name: str) -> bool:
    """Whether the job is over. It waits, so that no worker writes into the run's folder once that is cleared."""
    result.cancel()
    if name == "flink":
        return flink.cancel(options)
    deadline = time.monotonic() + _CANCEL_SECONDS
    while not PipelineState.is_terminal(result.state) and time.monotonic() < deadline:
        time.sleep(1)
    return PipelineState.is_terminal(result.state)
