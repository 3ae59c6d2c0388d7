"""The runners' and the sink's uses of Beam's private names. Each function has a test in tests/test_beam_contract.py.

The two context managers patch Beam for speed, and undo that when they end. docs/runners.md says what each saves.
"""

import argparse
import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator

import apache_beam as beam
from apache_beam.io.filebasedsink import FileBasedSink
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner import execution, fn_runner
from apache_beam.runners.worker import data_plane, statesampler
from apache_beam.transforms import core


def use_sink(write: beam.io.WriteToTFRecord, sink: FileBasedSink) -> None:
    """Makes WriteToTFRecord write through `sink` in place of its own."""
    write._sink = sink


class NamingSink(FileBasedSink):
    """A sink that chooses its files' final names, where Beam's would number them."""

    def renames(self, writer_results: list) -> dict[str, str]:
        """The final path of each temporary file that is still to be renamed."""
        raise NotImplementedError

    def _check_state_for_finalize_write(self, writer_results: list, *_: object) -> tuple[list, list, list, int]:
        renames = self.renames(writer_results)
        return list(renames), list(renames.values()), [], len(writer_results) - len(renames)


def add_beam_flags(parser: argparse.ArgumentParser) -> None:
    for view in PipelineOptions.__subclasses__():
        view._add_argparse_args(parser)


def add_flag(options: PipelineOptions, flag: str) -> None:
    """For a flag that only the job server knows, and so has no attribute until the job is submitted."""
    options._flags = [*options._flags, flag]


def receive(channel: data_plane.InMemoryDataChannel, data: Iterable[fn_api.Elements.Data]) -> None:
    """Hands the channel elements from another process. It takes each only when it has worked off those before."""
    channel._inputs = itertools.chain(channel._inputs, data)


class _Unsampled(statesampler.StateSampler):
    def start(self) -> None:
        statesampler.set_current_tracker(self)

    def stop(self) -> None:
        statesampler.set_current_tracker(None)

    stop_if_still_running = stop


@contextlib.contextmanager
def ending_bundles_promptly() -> Iterator[None]:
    """Does without the thread that times a bundle's steps. A bundle would wait up to 200 ms for it to wake and end."""
    usual, statesampler.StateSampler = statesampler.StateSampler, _Unsampled
    try:
        yield
    finally:
        statesampler.StateSampler = usual


@contextlib.contextmanager
def remembering_signatures() -> Iterator[None]:
    """Caches the signatures of methods. Beam inspects the same few methods of a DoFn many times for each step."""
    usual = core.get_function_args_defaults
    known: dict[object, tuple[list, list]] = {}

    def remembered(method: Callable) -> tuple[list, list]:
        if not inspect.ismethod(method):
            return usual(method)
        if method.__func__ not in known:
            known[method.__func__] = usual(method)
        names, defaults = known[method.__func__]
        return [*names], [*defaults]

    core.get_function_args_defaults = remembered
    try:
        yield
    finally:
        core.get_function_args_defaults = usual


def run_bundle(runner: fn_runner.FnApiRunner, bundle: execution.BundleContextManager, inputs: dict) -> None:
    """Runs one stage on all of its input, with the repeats that --direct_runner_bundle_repeat asks for."""
    manager, outputs = runner._get_bundle_manager(bundle), bundle.stage_data_outputs
    runner._run_bundle_multiple_times_for_testing(bundle.execution_context, manager, inputs, outputs, {}, {})
    manager.process_bundle(inputs, outputs, {}, {})
