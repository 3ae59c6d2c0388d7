import gc
import os
import signal
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.loopback"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin in every process
# A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# These folders test what a build writes, and not how it is run. Unless a test is marked `local_runner`, its builds in
# this process use tests/support/plain_runner.py. tests/combinations runs the same features on the real runner.
_PLAIN = {"conflicts", "negatives", "pairs", "recipes", "similar", "splits", "text"}
_PLAIN |= {"cli", "diffing", "loading", "report", "scoring", "storage"}
_plain = False


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global _plain
    _plain = item.path.parent.name in _PLAIN and not item.get_closest_marker("local_runner")


@pytest.fixture(scope="session", autouse=True)
def quick_builds():
    """Speeds up the hundreds of tiny builds that run in this process.

    Beam is patched only while our own local runner runs, so a pipeline that a test builds meets Beam as users have it,
    unless the test asks for `quick_beam`.
    """
    from beam_pipeline.dataset import disk
    from beam_pipeline.runners.launch import Runner
    from tests.support.plain_runner import run_plainly
    from tests.support.shortcuts import shortcuts

    gc.freeze()  # or each full collection walks all of TensorFlow
    gc.set_threshold(100_000)
    run_here = Runner._run_here

    def run_quickly(runner, build, workers, scratch):
        with shortcuts(workers == 1):
            (run_plainly if workers == 1 and _plain else run_here)(runner, build, workers, scratch)

    # test_flushing.py checks what is flushed. The other tests need not wait for the disk.
    with (
        mock.patch.object(Runner, "_run_here", run_quickly),
        mock.patch.object(os, "fsync", lambda _: None),
        mock.patch.object(disk, "_FLUSHES_AT_ONCE", 1),
    ):
        yield


@pytest.fixture
def quick_beam():
    from tests.support.shortcuts import shortcuts

    with shortcuts():
        yield
