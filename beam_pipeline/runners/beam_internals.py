"""Every use of Beam's private names. Each function has a test in tests/test_beam_contract.py."""

import argparse
import functools
from collections.abc import Iterable

import apache_beam as beam
from apache_beam.io.filebasedsink import FileBasedSink
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner import execution, fn_runner
from apache_beam.runners.worker import data_plane, statesampler


def use_sink(write: beam.io.WriteToTFRecord, sink: FileBasedSink) -> None:
    write._sink = sink


def file_system_options() -> PipelineOptions | None:
    """The options of the pipeline that this process launches or works for."""
    return FileSystems._pipeline_options


def add_beam_flags(parser: argparse.ArgumentParser) -> None:
    for view in PipelineOptions.__subclasses__():
        view._add_argparse_args(parser)


def receive(channel: data_plane.InMemoryDataChannel, data: Iterable[fn_api.Elements.Data]) -> None:
    channel._inputs.extend(data)


def end_bundles_promptly() -> None:
    """A bundle ends only when its sampling thread next wakes, which by default is up to 200 ms later."""
    statesampler.StateSampler = functools.partial(statesampler.StateSampler, sampling_period_ms=10)


def run_bundle(runner: fn_runner.FnApiRunner, bundle: execution.BundleContextManager, inputs: dict) -> None:
    manager, outputs = runner._get_bundle_manager(bundle), bundle.stage_data_outputs
    runner._run_bundle_multiple_times_for_testing(bundle.execution_context, manager, inputs, outputs, {}, {})
    manager.process_bundle(inputs, outputs, {}, {})
