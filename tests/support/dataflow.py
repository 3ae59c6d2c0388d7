"""A loopback stand-in for Dataflow's REST API. It records each submitted job and reports it done.

It runs nothing, unless `service.worker` is set: that gets the job, and gives the text of its failure, if any.
`service.refuse` gets each request, and may give the HTTP status to refuse it with.

    with dataflow.service() as service:
        run([*service.beam_flags, "--runner=DataflowRunner", "--project=some-project", "--region=us-central1",
             f"--temp_location={folder}", f"--staging_location={folder}"])
        job = service.jobs[0]

`beam_flags` is `--no_auth --dataflow_endpoint=http://localhost:PORT`. The host must be spelled `localhost`: only then
does Beam use REST and not gRPC, and then it also skips its validation of the options, so check `--dry_run=True` too.
The locations are either an existing local folder or a URL in `stores.gcs()`.
"""

import contextlib
import json
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from werkzeug import Request, Response

from tests.support.stores import serve

_PATH = re.compile(r"/v1b3/projects/([^/]+)/locations/([^/]+)/jobs(?:/(\d+)(/messages|/metrics)?)?")


@dataclass(frozen=True)
class Job:
    project: str
    region: str
    body: dict[str, Any]  # the request's JSON, in which enums are numbers
    request_bytes: int

    @property
    def options(self) -> dict[str, Any]:
        """The pipeline options that workers would get."""
        return self.body["environment"]["sdkPipelineOptions"]["options"]

    @property
    def packages(self) -> dict[str, str]:
        """Where each file for the workers was staged, by its name."""
        pool = self.body["environment"]["workerPools"][0]
        return {
            package["name"]: package["location"].replace("storage.googleapis.com/", "gs://")
            for package in pool.get("packages", [])
        }

    def pipeline(self, read: Callable[[str], bytes]):
        """The graph, as a `Pipeline` message. It is staged, not sent: `read` gives the bytes at a path or URL."""
        from apache_beam.portability.api import beam_runner_api_pb2

        return beam_runner_api_pb2.Pipeline.FromString(read(self.options["pipelineUrl"]))


class Service:
    beam_flags: list[str]

    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self.final_state = "JOB_STATE_DONE"
        self.worker: Callable[[Job], str | None] | None = None
        self.refuse: Callable[[Request], int | None] = lambda request: None
        self.state, self._failure = self.final_state, None

    def _run(self, job: Job) -> None:
        self._failure = "the worker itself failed"
        try:
            self._failure = self.worker(job)
        finally:
            self.state = "JOB_STATE_FAILED" if self._failure else "JOB_STATE_DONE"

    def __call__(self, environ: dict, start_response: Callable):
        status, answer = self._answer(Request(environ))
        return Response(json.dumps(answer), status, mimetype="application/json")(environ, start_response)

    def _answer(self, request: Request) -> tuple[int, dict]:
        if not (match := _PATH.fullmatch(request.path)):
            return 404, {"error": {"code": 404, "message": f"The stand-in does not serve {request.path}"}}
        if status := self.refuse(request):
            return status, {"error": {"code": status, "message": "Quota exceeded" if status == 429 else "Refused"}}
        project, region, number, detail = match.groups()
        if request.method == "POST" and number is None:
            self.jobs.append(Job(project, region, json.loads(request.data), len(request.data)))
            number = len(self.jobs)
            self.state, self._failure = "JOB_STATE_RUNNING" if self.worker else self.final_state, None
            if self.worker:
                threading.Thread(target=self._run, args=(self.jobs[-1],), daemon=True).start()
        elif request.method == "PUT":
            self.state = "JOB_STATE_CANCELLED"
        elif detail == "/messages" and self.state == "JOB_STATE_FAILED":
            message = {"time": "2026-01-01T00:00:00Z", "messageImportance": "JOB_MESSAGE_ERROR"}
            return 200, {"jobMessages": [message | {"messageText": self._failure}]}
        elif detail or number is None:
            return 200, {}
        job = self.jobs[int(number) - 1].body
        identity = {"id": str(number), "projectId": project, "location": region, "name": job["name"]}
        return 200, identity | {"currentState": self.state}


@contextlib.contextmanager
def service() -> Iterator[Service]:
    stand_in = Service()
    with serve(stand_in) as port:
        stand_in.beam_flags = ["--no_auth", f"--dataflow_endpoint=http://localhost:{port}"]
        yield stand_in
