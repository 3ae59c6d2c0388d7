"""Choosing a runner from Beam's flags, and running a pipeline on it."""

import argparse
import contextlib
import difflib
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import (
    DirectOptions,
    GoogleCloudOptions,
    PipelineOptions,
    SetupOptions,
    StandardOptions,
    TestOptions,
)

from beam_pipeline import storage
from beam_pipeline.errors import UsageError
from beam_pipeline.runners import beam_internals, cluster, dataflow, portable
from beam_pipeline.runners.cores import usable_cores
from beam_pipeline.runners.failures import cause_of, unexplained
from beam_pipeline.runners.local import LocalRunner
from beam_pipeline.runners.options import Options
from beam_pipeline.runners.pile import Pile
from beam_pipeline.runners.workers import worker_processes

_LOCAL = ("", "local", "direct", "fnapi", "switchingdirect", "bundlebaseddirect")
# These hand the job to Beam's DirectRunner or to a job server of Beam's, which listen on every interface.
_OPEN_TO_ALL = ("interactive", "testdirect", "pythonrpcdirect")
_CLUSTERS = "DataflowRunner, FlinkRunner, SparkRunner or PrismRunner"
_BYTES_A_WORKER = 4 << 20  # less input than this does not repay a process
_CLUSTER_WORKERS = 8  # assumed where the flags do not say; it sets only how finely small inputs are cut
_ALIKE = 0.7  # at difflib's default of 0.6, nearly any word resembles one of Beam's hundreds of flags
# The launcher commits the dataset when the job ends. With any of these flags, it would not wait for that end.
_UNSUPPORTED = ("streaming", "update", "template_location", "no_wait_until_finish", "output_executable_path")
_Build: TypeAlias = Callable[[beam.Pipeline], object]


@dataclass(frozen=True)
class Runner:
    options: PipelineOptions
    name: str  # lower case, without "Runner"; "local" for this machine
    workers: int | None = None

    @classmethod
    def of(cls, flags: Sequence[str] = (), workers: int | None = None, own_flags: Sequence[str] = ()) -> "Runner":
        """From the flags that pairfold itself does not know.

        `own_flags` are those of the command, with their dashes. A mistyped flag is compared with them and with Beam's.
        """
        options = _parse(flags, own_flags)
        given = options.view_as(StandardOptions).runner or ""
        name = given.rpartition(".")[2].lower().removesuffix("runner")
        if name == "dask":
            raise UsageError(f"DaskRunner mixes a step's outputs in silence. Use {_CLUSTERS}, or none.")
        if name in _OPEN_TO_ALL:
            raise UsageError(f"--runner {given} starts servers on every interface. Use {_CLUSTERS}, or none.")
        if name not in _LOCAL:
            _check_cluster(given, workers)
        _check_supported(options, name)
        if name == "dataflow":
            dataflow.prepare(options)
        elif name in ("flink", "spark"):
            portable.check_flags(options, name)
        if workers is not None and workers < 1:
            raise UsageError(f"--workers {workers} is out of range. Give 1 or more.")
        options.view_as(SetupOptions).save_main_session = False  # workers import the package instead
        FileSystems.set_options(options)  # the launcher needs the object store's flags too
        return cls(options, "local" if name in _LOCAL else name, workers)

    @property
    def local(self) -> bool:
        return self.name == "local"

    @property
    def holds_bundles(self) -> bool:
        """Whether the runner keeps all of a bundle's output in memory until the bundle ends."""
        return self.name in ("flink", "spark", "portable")

    @property
    def dry_run(self) -> bool:
        return self.options.view_as(TestOptions).dry_run

    def check_paths(self, paths: Mapping[str, Sequence[str]]) -> None:
        """Refuses paths that the workers cannot see. Each key is the paths' flag, without the dashes."""
        if self.name == "dataflow":
            dataflow.check_paths(paths)

    def temp_location(self, output: str) -> str | None:
        """Where --temp_location puts the scratch files of a run into `output`. A local run keeps them on a disk."""
        given = self.options.view_as(GoogleCloudOptions).temp_location
        if not given or not storage.is_local(given):
            return None if self.local else given or None
        if not self.local and not storage.is_local(output):
            raise UsageError(
                f"--temp_location {given} is on a disk, and the workers of a job that writes to a store may share "
                "none. Give a URL in a store, or drop it."
            )
        return os.path.abspath(os.path.expanduser(given))

    def check_disk(self, output: str, file_bytes: int | None) -> None:
        """Refuses a job whose files may not fit on a worker's disk. `file_bytes` is None if they have no limit."""
        if self.name == "dataflow":
            dataflow.check_disk(self.options, output, file_bytes)

    def parallelism(self, input_bytes: int) -> int:
        if not self.local:
            given = self.options.get_all_options(drop_default=True)
            counts = (given.get(name) or 0 for name in ("parallelism", "max_num_workers", "num_workers"))
            return next((count for count in counts if count > 0), _CLUSTER_WORKERS)
        asked = self.workers or self.options.get_all_options(drop_default=True).get("direct_num_workers")
        return asked or max(1, min(usable_cores(), input_bytes // _BYTES_A_WORKER))

    def run(self, build: _Build, workers: int, libraries: tuple[str, ...] = (), scratch: str | None = None) -> None:
        """Runs a pipeline to its end. A failure that a user can act on comes out as a PairfoldError.

        `libraries` are the optional ones that a cluster's workers must install. `scratch` is the folder where a local
        run's tables are saved.
        """
        try:
            if self.local:
                self._run_here(build, workers, scratch)
            else:
                cluster.submit(build, self.options, self.name, libraries)
        except Exception as error:
            if str(error).startswith("KeyboardInterrupt"):  # Beam wraps one that arrives within a step
                raise KeyboardInterrupt from None
            if cause := cause_of(error, self.name):
                raise cause from error
            if self.local:
                raise
            raise unexplained(error, self.name) from error

    def _run_here(self, build: _Build, workers: int, scratch: str | None) -> None:
        self.options.view_as(StandardOptions).runner = None  # Beam's DirectRunner would first try to download Prism
        self.options.view_as(DirectOptions).direct_running_mode = "in_memory"
        pile = Pile() if workers > 1 else None
        with beam_internals.remembering_signatures(), beam_internals.ending_bundles_promptly():
            pipeline = beam.Pipeline(LocalRunner(workers, scratch, pile), self.options)
            shutil.rmtree(pipeline.local_tempdir)  # only Pipeline.run would remove it
            build(pipeline)
            # Workers that are forked only now need not import the steps' modules again.
            with worker_processes(workers, self.options, pile) if pile else contextlib.nullcontext():
                # Pipeline.run would first serialize and parse the whole graph, only to test that it can.
                pipeline.runner.run_pipeline(pipeline, self.options)


class FlagParser(argparse.ArgumentParser):
    """Takes Beam's flags, and keeps their names."""

    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False, conflict_handler="resolve")
        self.flags: list[str] = []

    def add_argument(self, *names: str, **settings: Any) -> argparse.Action:
        self.flags += names
        return super().add_argument(*names, **settings)

    add_value_provider_argument = add_argument

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _parse(flags: Sequence[str], own_flags: Sequence[str]) -> PipelineOptions:
    # Beam's own flag needs a value, and takes any text for true.
    dry = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    dry.add_argument("--dry-run", "--dry_run", nargs="?", const="true", default="false")
    found, flags = dry.parse_known_args(flags)
    parser = FlagParser()
    if flags:
        beam_internals.add_beam_flags(parser)
    if unknown := parser.parse_known_args(flags)[1]:
        raise _unknown(unknown[0], own_flags, parser.flags)
    options = Options(list(flags))
    options.view_as(TestOptions).dry_run = found.dry_run.lower() not in ("false", "no", "0")
    return options


def _unknown(word: str, own_flags: Sequence[str], beam_flags: Sequence[str]) -> UsageError:
    if not word.startswith("-"):  # most often the second file of a pattern that the shell has expanded
        return UsageError(f"neither pairfold nor Beam knows {word}. See --help; put a pattern in quotes.")

    def bare(flag: str) -> str:
        """The dashes that all flags share would make any two short ones look alike."""
        return flag.lstrip("-").replace("_", "-")

    flag = word.partition("=")[0]
    known = {bare(each): each for each in (*beam_flags, "--dry-run", *own_flags)}
    nearest = difflib.get_close_matches(bare(flag), known, n=1, cutoff=_ALIKE)
    advice = f"Did you mean {known[nearest[0]]}?" if nearest else "See --help."
    return UsageError(f"neither pairfold nor Beam knows {flag}. {advice}")


def _check_supported(options: PipelineOptions, name: str) -> None:
    given = options.get_all_options(drop_default=True)
    for flag in filter(given.get, _UNSUPPORTED):
        raise UsageError(f"--{flag} cannot be used: pairfold waits for a batch job and then publishes it. Drop it.")
    if given.get("job_endpoint") == "embed":
        raise UsageError("--job_endpoint embed starts servers on every interface. Drop it and --runner to run here.")
    if given.get("dry_run") and name != "dataflow":  # other runners would ignore it, and run
        raise UsageError("--dry-run checks a job for Dataflow. Add --runner DataflowRunner, or drop it.")


def _check_cluster(given: str, workers: int | None) -> None:
    if workers is not None:
        raise UsageError(f"--workers counts local processes. With {given}, use --parallelism or --num_workers.")
    try:
        beam.runners.create_runner(given)
    except (ValueError, ImportError):
        raise UsageError(f"--runner {given} is unknown. Use {_CLUSTERS}, or leave it out.") from None
