import subprocess
import sys

from beam_pipeline.runners import workers
from tests.support import stores
from tests.support.running import SAMPLE, digests, pairfold


def test_spawned_workers_get_the_s3_flags(tmp_path, monkeypatch):
    """The endpoint is in no variable, and a spawned process inherits nothing else."""
    monkeypatch.setattr(workers, "_START_METHOD", "spawn")
    with stores.s3() as store, stores.in_use(store):
        for name in store.environment:
            monkeypatch.setenv(name, "http://127.0.0.1:9")
        pairfold("pairs", *store.upload(SAMPLE), "--output", f"{store.url}/out", "--workers", 2, *store.beam_flags)
        monkeypatch.undo()
        pairfold("pairs", *SAMPLE, "--output", tmp_path, "--workers", 1)
        assert store.digests("out") == digests(tmp_path)


# Element 0 holds up its worker until all the others are done, so with equal shares the run would never end.
ONE_SLOW_ELEMENT = """
import os, pathlib, sys, time
import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from beam_pipeline.engine.steps import FlatMapTo, Spread
from beam_pipeline.runners.local import LocalRunner
from beam_pipeline.runners.pile import Pile
from beam_pipeline.runners.workers import worker_processes

def work(number, folder):
    while not number and len(os.listdir(folder)) < 39:
        time.sleep(0.01)
    pathlib.Path(folder, str(number)).touch(exist_ok=False)
    return ()

if __name__ == "__main__":
    with worker_processes(2, options := PipelineOptions([]), pile := Pile()):
        pipeline = beam.Pipeline(LocalRunner(2, None, pile), options)
        keyed = pipeline | beam.Impulse() | "Make" >> FlatMapTo(tuple[int, int], lambda _: enumerate(range(40)))
        keyed | Spread() | FlatMapTo(int, work, sys.argv[1])
        pipeline.runner.run_pipeline(pipeline, options)
"""


def test_a_free_worker_takes_what_a_busy_one_has_not_begun(tmp_path):
    subprocess.run([sys.executable, "-c", ONE_SLOW_ELEMENT, tmp_path], check=True, timeout=120)
    assert sorted(int(each.name) for each in tmp_path.iterdir()) == [*range(40)]
