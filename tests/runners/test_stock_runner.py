"""The graph is plain Beam: it gives the same dataset under an unpatched FnApiRunner as under our runner."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.worker import statecache, statesampler
from apache_beam.transforms import core

from beam_pipeline.errors import DataError
from beam_pipeline.runners.launch import Runner
from tests.support.recipes import RECIPES
from tests.support.running import SAMPLE, digests, manifest, pairfold

JOBS = {
    **RECIPES,
    "pairs": ["pairs", *SAMPLE],
    "negatives": ["pairs", *SAMPLE, "--split-by", "item", "--positive-above", 0.7, "--negatives", 1],
    "mined": ["pairs", *SAMPLE, "--positive-above", 0.7, "--negatives", 1, "--mine", "title", "--tuples"],
}


def assert_unpatched(_=None):
    """Everything that pairfold or its tests ever replace is Beam's own."""
    replaceable = core.get_function_args_defaults, statesampler.StateSampler, statecache.get_deep_size
    assert [each for each in replaceable if not each.__module__.startswith("apache_beam.")] == []


def run_on_stock_beam(runner, build, workers, scratch):
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        build(pipeline)
        assert_unpatched()
        pipeline | "Start the check" >> beam.Impulse() | beam.Map(assert_unpatched)


def test_ones_own_pipeline_meets_unpatched_beam_after_a_build_and_after_a_failed_one(tmp_path):
    def fail(_):
        with pytest.raises(AssertionError):
            assert_unpatched()
        raise DataError("no")

    pairfold("pairs", *SAMPLE, "--workers", 1, "--output", tmp_path)
    with pytest.raises(DataError):
        Runner.of().run(lambda pipeline: pipeline | beam.Impulse() | beam.Map(fail), 1)
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        pipeline | beam.Impulse() | beam.Map(assert_unpatched)


@pytest.mark.parametrize("name", JOBS)
def test_the_stock_runner_gives_the_same_dataset(name, tmp_path, monkeypatch):
    pairfold(*JOBS[name], "--workers", 1, "--output", tmp_path / "ours")
    monkeypatch.setattr(Runner, "_run_here", run_on_stock_beam)
    pairfold(*JOBS[name], "--workers", 1, "--output", tmp_path / "stock")
    assert digests(tmp_path / "stock") == digests(tmp_path / "ours")
    assert manifest(tmp_path / "stock") == manifest(tmp_path / "ours")
