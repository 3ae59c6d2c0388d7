"""The same job on a real Flink cluster: a job manager and two task managers, each with its own Python workers."""

import contextlib
import os
import signal
import subprocess

import pytest

import beam_pipeline as pf
from tests.support import flink, making, stores, videos
from tests.support.recipes import RECIPES
from tests.support.running import COMMAND, digests, in_process_of_its_own, manifest, pairfold

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with flink.cluster(tmp_path_factory.mktemp("flink")) as running:
        yield running


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return videos.arguments(tmp_path_factory.mktemp("input"))


@contextlib.contextmanager
def half_way(cluster, *arguments):
    command = [*COMMAND, *map(str, arguments), *cluster.beam_flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as launcher:
        try:
            cluster.wait_for_mid_job(launcher)
            yield launcher
        finally:
            launcher.kill()


def check_same_as_local(cluster, arguments, folder):
    pairfold(*arguments, "--output", folder / "local", "--workers", 1)
    in_process_of_its_own(*arguments, "--output", folder / "flink", *cluster.beam_flags)
    assert digests(folder / "flink") == digests(folder / "local")
    assert manifest(folder / "flink") == manifest(folder / "local")
    pairfold("verify", folder / "flink")


def test_the_hash_split_gives_the_local_bytes(cluster, job, tmp_path):
    check_same_as_local(cluster, [*job, "--shard-size", "1MB"], tmp_path)
    assert cluster.both_task_managers_worked()


def test_the_item_split_gives_the_local_bytes_and_rejects(cluster, job, tmp_path):
    extra = making.write_rows(tmp_path / "extra.tsv", [("v1", "v2", 1), ("v1", "nobody", 0)])
    test = making.write_rows(tmp_path / "test.tsv", [("v3", "v4"), ("v5", "v3")])
    more = ["--split-by", "item", "--extra-labels", extra, "--test-labels", test, "--max-rejected", 1]
    check_same_as_local(cluster, [*job, *more], tmp_path)
    assert cluster.both_task_managers_worked()
    assert manifest(tmp_path / "flink")["rejected"] == {"missing_item": 1}


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_other_recipe_gives_the_local_bytes(cluster, recipe, tmp_path):
    check_same_as_local(cluster, RECIPES[recipe], tmp_path)


def test_negatives_from_s3_to_s3_with_no_request_for_each_pair(cluster, job, tmp_path):
    job = [*job, "--negatives", 1]
    pairfold(*job, "--output", tmp_path, "--workers", 1)
    with stores.s3() as store:
        # The endpoint is in no variable here, so it reaches the workers only as an option.
        flags = [*cluster.beam_flags, *store.beam_flags]
        in_process_of_its_own(*store.upload(job), "--output", f"{store.url}/out", *flags)
        built = store.manifest("out")
        assert store.digests("out") == digests(tmp_path)
        assert built["counts"] == manifest(tmp_path)["counts"]
        assert built["counts"]["generated"] > 0
        assert store.requests < videos.PAIRS / 20, store.log
        assert store.bytes_served <= 2 * sum(each["bytes"] for each in built["inputs"])
        with stores.in_use(store):
            loaded = sum(1 for _ in pf.load(f"{store.url}/out", split="all"))
        assert loaded == videos.PAIRS + built["counts"]["generated"]


def test_a_users_error_reaches_the_terminal_as_it_does_locally(cluster, job, tmp_path):
    labels = making.write_rows(tmp_path / "labels.tsv", [("v1", "v2", 1), ("v1", "nobody", 0)])
    arguments = [*job[:-1], labels, "--output", tmp_path / "out"]
    local = pairfold(*arguments, "--workers", 1, status=1).err
    found = in_process_of_its_own(*arguments, *cluster.beam_flags, status=1).err
    assert "labels.tsv:2  no item has id nobody" in found
    assert found.splitlines()[1:] == local[local.index("error: ") :].splitlines()
    assert not (tmp_path / "out/manifest.json").exists()


def test_a_killed_worker_fails_the_job_and_leaves_no_dataset(cluster, job, tmp_path):
    with half_way(cluster, *job, "--output", tmp_path) as launcher:
        for pid in cluster.worker_pids():
            os.kill(pid, signal.SIGKILL)
        err = launcher.communicate(timeout=300)[1]
    assert launcher.returncode == 1
    assert err.splitlines()[-1].startswith("error: the job failed on flink, and nothing was written: ")
    assert not list(tmp_path.rglob("*.tfrecord")) + list(tmp_path.rglob("manifest.json"))


def test_an_interrupt_cancels_the_job(cluster, job, tmp_path):
    with half_way(cluster, *job, "--output", tmp_path) as launcher:
        launcher.terminate()
        launcher.communicate(timeout=400)
    assert launcher.returncode == 130
    assert cluster.last_job()["state"] == "CANCELED"
    assert not list(tmp_path.rglob("*.tfrecord")) + list(tmp_path.rglob("manifest.json"))


def test_with_restarts_a_job_outlives_a_killed_worker(job, tmp_path):
    pairfold(*job, "--output", tmp_path / "local", "--workers", 1)
    with flink.cluster(tmp_path / "state", restarts=10) as cluster:
        with half_way(cluster, *job, "--output", tmp_path / "flink") as launcher:
            os.kill(cluster.worker_pids()[0], signal.SIGKILL)
            err = launcher.communicate(timeout=400)[1]
        assert launcher.returncode == 0, err
        assert cluster.rest(f"/jobs/{cluster.last_job()['jid']}/exceptions")["exceptionHistory"]["entries"]
    assert digests(tmp_path / "flink") == digests(tmp_path / "local")
    assert manifest(tmp_path / "flink") == manifest(tmp_path / "local")
