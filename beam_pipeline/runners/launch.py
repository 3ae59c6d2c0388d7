"""Choosing a runner from Beam's flags, and running a pipeline on it."""

import argparse
import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, SetupOptions, StandardOptions

from beam_pipeline.errors import DataError, UsageError
from beam_pipeline.runners import progress
from beam_pipeline.runners.failures import cause_of
from beam_pipeline.runners.local import LocalRunner
from beam_pipeline.runners.workers import worker_processes

_LOCAL = ("", "local", "direct", "fnapi", "switchingdirect", "bundlebaseddirect")
_BYTES_A_WORKER = 4 << 20  # less input than this does not repay a process
_CLUSTER_WORKERS = 8  # assumed where the flags do not say; it sets only how finely small inputs are cut


@dataclass(frozen=True)
class Runner:
    options: Any
    name: str  # lower case, without "Runner"; "local" for this machine
    workers: int | None = None

    @classmethod
    def of(cls, flags: Sequence[str] = (), workers: int | None = None) -> "Runner":
        """From the flags that pairfold itself does not know."""
        options = _parse(flags)
        given = options.view_as(StandardOptions).runner or ""
        name = given.rpartition(".")[2].lower().removesuffix("runner")
        if name == "dask":
            raise UsageError("DaskRunner mixes a step's outputs in silence. Use FlinkRunner, DataflowRunner or none.")
        if name not in _LOCAL:
            _check_cluster(given, workers)
        if workers is not None and workers < 1:
            raise UsageError(f"--workers {workers} is out of range. Give 1 or more.")
        options.view_as(SetupOptions).save_main_session = False  # workers import the package instead
        FileSystems.set_options(options)  # the launcher needs the object store's flags too
        return cls(options, "local" if name in _LOCAL else name, workers)

    @property
    def local(self) -> bool:
        return self.name == "local"

    def parallelism(self, input_bytes: int) -> int:
        if not self.local:
            given = self.options.get_all_options(drop_default=True)
            return max(given.get("parallelism") or given.get("num_workers") or _CLUSTER_WORKERS, 1)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        asked = self.workers or self.options.get_all_options(drop_default=True).get("direct_num_workers")
        return asked or max(1, min(cores, input_bytes // _BYTES_A_WORKER))

    def run(self, build: Callable[[beam.Pipeline], object], workers: int) -> None:
        """Runs a pipeline to its end. A failure that a user can act on comes out as a PairfoldError."""
        try:
            if self.local:
                self._run_here(build, workers)
            else:
                self._submit(build)
        except Exception as error:
            if cause := cause_of(error):
                raise cause from error
            if self.local:
                raise
            last = (str(error).strip().splitlines() or [repr(error)])[-1]
            raise DataError(f"the job failed on {self.name}, whose logs say more: {last[:500]}") from error

    def _run_here(self, build: Callable[[beam.Pipeline], object], workers: int) -> None:
        # By name, because Beam's DirectRunner first tries to download Prism.
        direct = self.options.view_as(DirectOptions)
        direct.direct_num_workers, direct.direct_running_mode = workers, "in_memory"
        self.options.view_as(StandardOptions).runner = None
        with worker_processes(workers) if workers > 1 else contextlib.nullcontext():
            pipeline = beam.Pipeline(LocalRunner(), self.options)
            build(pipeline)
            # Pipeline.run would first serialize and parse the whole graph, only to test that it can.
            pipeline.runner.run_pipeline(pipeline, self.options)

    def _submit(self, build: Callable[[beam.Pipeline], object]) -> None:
        pipeline = beam.Pipeline(options=self.options)
        build(pipeline)
        progress.report(f"running on {self.name}")
        result = pipeline.run()
        try:
            state = result.wait_until_finish()
        except KeyboardInterrupt:
            result.cancel()
            raise
        if state != "DONE":
            raise DataError(f"the job ended as {state} on {self.name}. Nothing was written.")


def _parse(flags: Sequence[str]) -> Any:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> Any:
            raise UsageError(message)

    parser = Parser(add_help=False, allow_abbrev=False, conflict_handler="resolve")
    for view in PipelineOptions.__subclasses__() if flags else ():
        parser.add_value_provider_argument = parser.add_argument  # type: ignore[attr-defined]
        view._add_argparse_args(parser)
    if unknown := parser.parse_known_args(flags)[1]:
        raise UsageError(f"neither pairfold nor Beam knows {unknown[0]}. See --help; put a pattern in quotes.")
    return PipelineOptions(list(flags))


def _check_cluster(given: str, workers: int | None) -> None:
    if workers is not None:
        raise UsageError(f"--workers counts local processes. With {given}, use --parallelism or --num_workers.")
    try:
        beam.runners.create_runner(given)
    except (ValueError, ImportError):
        raise UsageError(f"--runner {given} is unknown. Use FlinkRunner or DataflowRunner, or leave it out.") from None
