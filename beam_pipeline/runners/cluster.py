"""Submitting a pipeline to a cluster, with our package, and waiting for its end."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DebugOptions, SetupOptions, TestOptions
from apache_beam.runners.runner import PipelineState

from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.runners import dataflow, flink, package, progress

_CANCEL_SECONDS = 300


def submit(build: Callable[[beam.Pipeline], object], options: Any, name: str, libraries: tuple[str, ...]) -> None:
    """`libraries` are those that workers need beyond the usual ones."""
    flink.check_reachable(options)
    with (
        tempfile.TemporaryDirectory(prefix="pairfold-package-") as folder,
        flink.runner() if name == "flink" else contextlib.nullcontext() as runner,
    ):
        try:
            pipeline = beam.Pipeline(runner, options)
        except ValueError as error:
            raise UsageError(" ".join(["Beam refuses its options:", *str(error).splitlines()[1:]])) from None
        try:
            _ship(pipeline.options, folder, libraries)
            build(pipeline)
            result = pipeline.run()
        finally:
            shutil.rmtree(pipeline.local_tempdir, ignore_errors=True)
        if not options.view_as(TestOptions).dry_run:
            progress.report(f"running on {name}" + (f": {dataflow.job_title(options)}" if name == "dataflow" else ""))
            _wait(result, name)


def _ship(options: Any, folder: str, libraries: tuple[str, ...]) -> None:
    given, setup = options.get_all_options(drop_default=True), options.view_as(SetupOptions)
    # With an image or a package of their own, users have taken charge of what workers have.
    if not (given.get("sdk_container_image") or given.get("setup_file")):
        setup.extra_packages = [*(setup.extra_packages or ()), package.write_wheel(folder, libraries)]
    # The wheel's pins say what workers run; a list of everything installed here would only mislead.
    options.view_as(DebugOptions).add_experiment("disable_logging_submission_environment")


def _wait(result: Any, name: str) -> None:
    try:
        state = result.wait_until_finish()
    except KeyboardInterrupt:
        progress.report("cancelling the job")
        # The interruption is the news, even if the cluster no longer answers.
        with contextlib.suppress(Exception):
            _cancel(result)
        raise
    if state != PipelineState.DONE:
        raise DataError(f"the job ended as {state} on {name}. Nothing was written.")


def _cancel(result: Any) -> None:
    """Waits, so that no worker writes into the run's folder after it has been cleared."""
    result.cancel()
    deadline = time.monotonic() + _CANCEL_SECONDS
    while not PipelineState.is_terminal(result.state) and time.monotonic() < deadline:
        time.sleep(1)
