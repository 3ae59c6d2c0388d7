"""Flink's own REST API, which alone can tell that a job is over: Beam's job server only watches it."""

import contextlib
import json
import time
import urllib.request

from apache_beam.options.pipeline_options import FlinkRunnerOptions, GoogleCloudOptions, PipelineOptions

_ANSWER_SECONDS = 10
_POLLS, _POLL_SECONDS = 60, 1
_OVER = ("CANCELED", "FAILED", "FINISHED")


def rest_url(options: PipelineOptions) -> str | None:
    from apache_beam.runners.portability import flink_runner  # slow to import, and a local run has no use for it

    master = options.view_as(FlinkRunnerOptions).flink_master
    return None if master in flink_runner.MAGIC_HOST_NAMES else flink_runner.FlinkRunner.add_http_scheme(master)


def end_job(options: PipelineOptions, never_started: bool) -> bool:
    """Cancels the job if it still runs, and tells whether it is known to be over.

    A job that Flink does not list may be on its way there, unless `never_started` rules that out.
    """
    url, name = (rest_url(options) or "").rstrip("/"), options.view_as(GoogleCloudOptions).job_name

    def request(method: str, path: str) -> dict:
        asked = urllib.request.Request(f"{url}/jobs/{path}", method=method)
        with urllib.request.urlopen(asked, timeout=_ANSWER_SECONDS) as response:
            return json.load(response)

    with contextlib.suppress(OSError, ValueError, KeyboardInterrupt):
        for _ in range(_POLLS):
            named = [job for job in request("GET", "overview")["jobs"] if job["name"] == name]
            live = [job for job in named if job["state"] not in _OVER]
            if len(live) != 1:  # among several of one name, ours cannot be told
                return not live and (bool(named) or never_started)
            with contextlib.suppress(OSError):  # it may have ended meanwhile
                request("PATCH", f"{live[0]['jid']}?mode=cancel")
            time.sleep(_POLL_SECONDS)
    return False
