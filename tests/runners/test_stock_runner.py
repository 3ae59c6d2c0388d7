"""The graph is plain Beam: it gives the same dataset under FnApiRunner's own scheduler as under ours."""

import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from beam_pipeline.runners import launch
from tests.support.recipes import RECIPES
from tests.support.running import SAMPLE, digests, manifest, pairfold

JOBS = {
    **RECIPES,
    "pairs": ["pairs", *SAMPLE],
    "negatives": ["pairs", *SAMPLE, "--split-by", "item", "--negatives", 1],
    "mined": ["pairs", *SAMPLE, "--negatives", 1, "--mine", "title", "--tuples"],
}


@pytest.mark.parametrize("name", JOBS)
def test_the_stock_runner_gives_the_same_dataset(name, tmp_path, monkeypatch):
    pairfold(*JOBS[name], "--workers", 1, "--output", tmp_path / "ours")
    monkeypatch.setattr(launch, "LocalRunner", lambda workers: FnApiRunner())
    pairfold(*JOBS[name], "--workers", 1, "--output", tmp_path / "stock")
    assert digests(tmp_path / "stock") == digests(tmp_path / "ours")
    assert manifest(tmp_path / "stock") == manifest(tmp_path / "ours")
