import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.loopback"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def quick_builds():
    """Hundreds of tiny builds run in this process. Beam as it comes is tested by programs that run in their own."""
    from apache_beam.runners.worker import statecache

    from beam_pipeline.runners import beam_internals

    beam_internals.remember_signatures()  # the command does these two in its own process
    beam_internals.end_bundles_promptly()
    statecache.get_deep_size = lambda *_: 1  # it walks every imported module for each side input
    gc.set_threshold(100_000)  # each full collection walks all of TensorFlow
