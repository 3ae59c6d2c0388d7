"""Runs a staged Dataflow graph in this interpreter, which stands in for the workers' container."""

import sys
from pathlib import Path

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_runner_api_pb2

from beam_pipeline.runners.local import LocalRunner

if __name__ == "__main__":
    graph = beam_runner_api_pb2.Pipeline.FromString(Path(sys.argv[1]).read_bytes())
    for environment in graph.components.environments.values():
        environment.urn, environment.payload = python_urns.EMBEDDED_PYTHON, b""
    LocalRunner().run_via_runner_api(graph, PipelineOptions([]))
