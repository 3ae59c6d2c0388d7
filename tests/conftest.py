import contextlib
import gc
import os
import signal
from types import SimpleNamespace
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
_PLAIN |= {"cli", "diffing", "loading", "report", "scoring"}
_plain = False


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global _plain
    _plain = item.path.parent.name in _PLAIN and not item.get_closest_marker("local_runner")


@pytest.fixture(scope="session", autouse=True)
def quick_builds():
    """Speeds up the hundreds of tiny builds that run in this process.

    Beam is patched only while our own local runner runs, so a pipeline that a test builds meets Beam as users have it.
    """
    from apache_beam.internal import cloudpickle_pickler, pickler
    from apache_beam.internal.cloudpickle import cloudpickle
    from apache_beam.runners.worker import bundle_processor, statecache
    from apache_beam.transforms import core, userstate
    from apache_beam.typehints.decorators import IOTypeHints

    from beam_pipeline.dataset import disk
    from beam_pipeline.runners.launch import Runner
    from tests.support.plain_runner import run_plainly

    gc.freeze()  # or each full collection walks all of TensorFlow
    gc.set_threshold(100_000)
    run_here, get_specs, specs = Runner._run_here, userstate.get_dofn_specs, {}

    def specs_of_its_class(dofn):
        if type(dofn) not in specs:
            specs[type(dofn)] = get_specs(dofn)
        return specs[type(dofn)]

    shortcuts = [
        (statecache, "get_deep_size", lambda *_: 1),  # to weigh a side input, Beam walks every imported module
        (cloudpickle, "_find_imported_submodules", lambda *_: []),  # and so it does to pickle a lambda
        (pickler, "roundtrip", lambda each: each),  # a trial: each step is pickled again with the whole graph
        (core, "_check_fn_use_yield_and_return", lambda _: False),  # it reads the source, for a warning
        (IOTypeHints, "_make_origin", staticmethod(lambda *_, **__: [])),  # a stack trace for each type hint
        (userstate, "get_dofn_specs", specs_of_its_class),
        (bundle_processor.BundleProcessor, "monitoring_infos", lambda _: []),  # metrics, which pairfold never reads
    ]
    # Beam packs each pickle with bz2. A spawned worker would not know that it is left out.
    unpacked = cloudpickle_pickler, "bz2", SimpleNamespace(compress=lambda data, **_: data, decompress=bytes)

    def run_quickly(runner, build, workers, scratch):
        with contextlib.ExitStack() as patches:
            for shortcut in shortcuts + [unpacked] * (workers == 1):
                patches.enter_context(mock.patch.object(*shortcut))
            (run_plainly if workers == 1 and _plain else run_here)(runner, build, workers, scratch)

    # test_flushing.py checks what is flushed. The other tests need not wait for the disk.
    with (
        mock.patch.object(Runner, "_run_here", run_quickly),
        mock.patch.object(os, "fsync", lambda _: None),
        mock.patch.object(disk, "_FLUSHES_AT_ONCE", 1),
    ):
        yield
