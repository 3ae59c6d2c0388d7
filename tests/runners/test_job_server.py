"""What the launcher does when a job server fails or goes away, against a stand-in for it and for Flink's REST API."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam
import grpc
import pytest
from apache_beam.portability.api import beam_job_api_pb2 as job_api
from apache_beam.portability.api import beam_job_api_pb2_grpc
from werkzeug import Request, Response

from beam_pipeline.errors import DataError, JobLost
from beam_pipeline.runners import flink
from beam_pipeline.runners.launch import Runner
from tests.support.stores import serve


class JobServer(beam_job_api_pb2_grpc.JobServiceServicer):
    """Fails each job with a message. With none, it breaks off as a server does that dies."""

    def __init__(self, failure):
        self.failure = failure

    def DescribePipelineOptions(self, request, context):
        return job_api.DescribePipelineOptionsResponse()

    def Prepare(self, request, context):
        return job_api.PrepareJobResponse(preparation_id="job")

    def Run(self, request, context):
        return job_api.RunJobResponse(job_id="job")

    def GetStateStream(self, request, context):
        yield job_api.JobStateEvent(state=job_api.JobState.RUNNING)
        self._go_on(context)
        yield job_api.JobStateEvent(state=job_api.JobState.FAILED)

    def GetMessageStream(self, request, context):
        self._go_on(context)
        yield job_api.JobMessagesResponse(
            message_response={"importance": "JOB_MESSAGE_ERROR", "message_text": self.failure}
        )

    def _go_on(self, context):
        if not self.failure:
            context.abort(grpc.StatusCode.UNAVAILABLE, "Socket closed")


@pytest.fixture
def fails(monkeypatch):
    monkeypatch.setattr(flink, "_POLL_SECONDS", 0)

    def run(runner, failure, *flags):
        server = grpc.server(ThreadPoolExecutor(4))
        beam_job_api_pb2_grpc.add_JobServiceServicer_to_server(JobServer(failure), server)
        endpoint = f"--job_endpoint=127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        flags = [f"--runner={runner}", endpoint, "--environment_type=DOCKER", "--job_name=ours", *flags]
        with contextlib.ExitStack() as stack, pytest.raises(DataError) as error:
            stack.callback(server.stop, None)
            Runner.of(flags).run(lambda pipeline: pipeline | beam.Impulse() | beam.Map(len), 1)
        return error.value

    return run


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("runner", ["FlinkRunner", "SparkRunner", "PrismRunner"])
def test_a_job_whose_server_goes_away_is_lost(fails, runner):
    error = fails(runner, None)
    assert isinstance(error, JobLost)
    assert "(Socket closed)" in str(error) and "It is ours on " in str(error)


@pytest.mark.parametrize("failure", [None, "RestClientException: lost the job manager"])
@pytest.mark.parametrize("obeys", [True, False])
def test_flink_itself_is_asked_whether_the_job_is_over(fails, failure, obeys):
    jobs = [{"jid": "a", "name": "theirs", "state": "RUNNING"}, {"jid": "b", "name": "ours", "state": "RUNNING"}]

    @Request.application
    def rest(request):
        for job in jobs:
            if obeys and (request.method, request.full_path) == ("PATCH", f"/jobs/{job['jid']}?mode=cancel"):
                job["state"] = "CANCELED"
        return Response(json.dumps({"jobs": jobs}))

    with serve(rest) as port:
        error = fails("FlinkRunner", failure, f"--flink_master=127.0.0.1:{port}")
    assert isinstance(error, JobLost) is not obeys
    assert [job["state"] for job in jobs] == ["RUNNING", "CANCELED" if obeys else "RUNNING"]


def test_a_users_error_is_shown_even_if_flink_does_not_answer(fails):
    with serve(Response(status=404)) as port:
        failure = "beam_pipeline.errors.DataError: a bad row. [while running 'Judge']"
        assert str(fails("FlinkRunner", failure, f"--flink_master=127.0.0.1:{port}")) == "a bad row."


@pytest.mark.parametrize(
    ("runner", "failure", "said"),
    [
        (
            "FlinkRunner",
            "java.lang.OutOfMemoryError: Java heap space",
            "(Java heap space). Nothing was written. Raise taskmanager.",
        ),
        ("SparkRunner", "java.lang.OutOfMemoryError: Java heap space", "Raise spark.executor.memory"),
        ("FlinkRunner", "java.lang.RuntimeException: Traceback\nMemoryError", "a Python worker ran out of memory"),
        (
            "SparkRunner",
            "org.apache.spark.SparkException: Job aborted",
            "failed on spark, and nothing was written: Job aborted.",
        ),
    ],
)
def test_a_failure_is_named(fails, runner, failure, said):
    error = fails(runner, failure)
    assert said in str(error)
    assert "--workers" not in str(error) and not isinstance(error, JobLost)
