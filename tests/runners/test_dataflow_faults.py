"""A job on Dataflow whose polls fail, or that fails or is interrupted, against the stand-in."""

import itertools
import time
import types

import pytest

from beam_pipeline.errors import DataError, JobLost
from beam_pipeline.runners import dataflow as watching
from beam_pipeline.runners import progress
from beam_pipeline.runners.launch import Runner
from tests.support import dataflow, stores
from tests.support.running import SAMPLE, pairfold

CONSOLE = "https://console.cloud.google.com/dataflow/jobs/us-central1/1?project=some-project"


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the launcher would have slept. Each hook is called at one pause."""
    clock = types.SimpleNamespace(slept=[], hooks=[])

    def sleep(seconds):
        clock.slept.append(seconds)
        time.sleep(0.001)
        if clock.hooks:
            clock.hooks.pop(0)()

    monkeypatch.setattr(watching, "time", types.SimpleNamespace(sleep=sleep, monotonic=lambda: sum(clock.slept)))
    return clock


@pytest.fixture
def service(pauses):
    with stores.gcs() as store, stores.in_use(store), dataflow.service() as served:
        served.store, served.final_state = store, "JOB_STATE_RUNNING"
        served.beam_flags += ["--runner=DataflowRunner", "--project=some-project", "--region=us-central1"]
        served.beam_flags += [f"--temp_location={store.url}/tmp"]
        yield served


def run(service):
    import apache_beam as beam

    with progress.listening(lambda *_: None):
        Runner.of(service.beam_flags).run(lambda pipeline: pipeline | beam.Impulse() | beam.Map(len), 1)


def interrupt():
    raise KeyboardInterrupt


def test_refused_polls_are_tried_again_with_longer_pauses(service, pauses, capsys):
    refusals = iter([429, 429, 403, 429])
    service.refuse = lambda request: next(refusals, None) if request.method == "GET" else None
    pauses.hooks = [*[lambda: None] * 5, lambda: setattr(service, "state", "JOB_STATE_DONE")]
    run(service)
    assert next(refusals, None) is None
    assert all(earlier < later for earlier, later in itertools.pairwise(pauses.slept[:4]))
    assert f"with id 1: {CONSOLE}\n" in capsys.readouterr().err


def test_a_job_that_cannot_be_polled_keeps_its_folder(service, pauses):
    service.refuse = lambda request: 429 if request.method == "GET" else None
    job = ["pairs", *service.store.upload(SAMPLE), "--output", f"{service.store.url}/out"]
    err = pairfold(*job, *service.beam_flags, status=1).err.partition("error: ")[2]
    assert "Quota exceeded" in err and "may still be running" in err and CONSOLE in err
    assert sum(pauses.slept) >= 3600
    assert [name for name in service.store.list("out") if name.startswith("out/run-")]
    assert "out/manifest.json" not in service.store.list("out")


def test_a_failure_shows_the_jobs_messages(service):
    service.worker = lambda job: "Startup of the worker pool in zone us-central1-a failed: QUOTA_EXCEEDED"
    with pytest.raises(
        DataError, match=r"ended as FAILED.*\n  Startup of the worker pool.*QUOTA_EXCEEDED\n"
    ) as failure:
        run(service)
    assert CONSOLE in str(failure.value) and not isinstance(failure.value, JobLost)


def test_an_interrupt_waits_until_the_job_is_cancelled(service, pauses):
    refusals = iter([429])
    service.refuse = lambda request: next(refusals, None) if request.method == "PUT" else None
    pauses.hooks = [interrupt]
    with pytest.raises(KeyboardInterrupt):
        run(service)
    assert service.state == "JOB_STATE_CANCELLED"


def test_an_interrupted_job_that_cannot_be_cancelled_is_lost(service, pauses):
    service.refuse = lambda request: 403 if request.method == "PUT" else None
    pauses.hooks = [interrupt]
    with pytest.raises(JobLost, match=r"interrupted\. The job may still be running"):
        run(service)


def test_a_refused_submission_leaves_no_job(service):
    service.refuse = lambda request: 403
    with pytest.raises(DataError, match="Refused") as failure:
        run(service)
    assert not isinstance(failure.value, JobLost)
