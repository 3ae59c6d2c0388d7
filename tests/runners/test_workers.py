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
