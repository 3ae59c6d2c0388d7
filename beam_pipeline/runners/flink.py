"""What Flink needs: a job server, and a way to start Python workers."""

import contextlib
import json
import os
import shutil
import socket
import time
import urllib.request
from collections.abc import Iterator, Sequence
from typing import Any

from apache_beam.options.pipeline_options import FlinkRunnerOptions, GoogleCloudOptions, PortableOptions
from apache_beam.runners.portability import flink_runner

from beam_pipeline.errors import DataError, UsageError

_CONNECT_SECONDS = 10
_CANCEL_SECONDS = 60
_OVER = ("CANCELED", "FAILED", "FINISHED")
_SERVER = """Beam's job server. Give one of:
    --job_endpoint HOST:PORT       a running one
    --flink_job_server_jar FILE    its jar, to run here
    --flink_version 1.20           the cluster's version, for Beam to download that jar"""
_WORKERS = """a way to start Python workers. Give one of:
    --environment_type EXTERNAL --environment_config localhost:50000    a worker pool beside each task manager
    --environment_type DOCKER                                           Beam's image, if task managers can run it"""
_TRY = "To try Flink on this machine, scripts/flink/cluster.py starts a cluster and prints its flags."


def prepare(options: Any, flags: Sequence[str]) -> None:
    """Beam's defaults are its newest Flink and Docker, which fail late and obscurely on a cluster with neither."""
    flink, portable = options.view_as(FlinkRunnerOptions), options.view_as(PortableOptions)
    # An option that was given its default value cannot be told from an absent one, except in the flags.
    has_version = any(flag.partition("=")[0] == "--flink_version" for flag in flags)
    embedded = flink.flink_master in flink_runner.MAGIC_HOST_NAMES and not portable.job_endpoint
    missing = [] if portable.job_endpoint or flink.flink_job_server_jar or has_version else [_SERVER]
    missing += [] if portable.environment_type or embedded else [_WORKERS]
    if missing:
        raise UsageError("\n".join(["FlinkRunner needs " + "\nIt also needs ".join(missing), _TRY]))
    if portable.job_endpoint:
        return
    if (jar := flink.flink_job_server_jar) and "://" not in jar and not os.path.isfile(jar):
        raise UsageError(f"--flink_job_server_jar {jar} does not exist. Check the path.")
    if not flink.flink_submit_uber_jar and not shutil.which("java") and "JAVA_HOME" not in os.environ:
        raise UsageError("Beam's job server needs Java, which is not on PATH. Install it, or give --job_endpoint.")


def check_reachable(options: Any) -> None:
    """Beam would wait a minute, and then raise an error with no text."""
    endpoint = options.view_as(PortableOptions).job_endpoint or ""
    host, _, port = endpoint.rpartition(":")
    if host and "/" not in host and port.isdigit():
        try:
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        except (OSError, OverflowError) as error:
            raise DataError(f"no job server answers at --job_endpoint {endpoint} ({error}). Start it.") from None


def cancel(options: Any) -> bool:
    """Whether the job is known to be over. Asked to cancel, Beam's job server only stops watching it."""
    master = options.view_as(FlinkRunnerOptions).flink_master
    if master in flink_runner.MAGIC_HOST_NAMES:
        return not options.view_as(PortableOptions).job_endpoint  # an embedded cluster ends with its job server
    url, name = flink_runner.FlinkRunner.add_http_scheme(master), options.view_as(GoogleCloudOptions).job_name

    def request(method: str, path: str) -> Any:
        asked = urllib.request.Request(f"{url.rstrip('/')}/jobs/{path}", method=method)
        with urllib.request.urlopen(asked, timeout=_CONNECT_SECONDS) as response:
            return json.load(response)

    for _ in range(_CANCEL_SECONDS):
        named = [job for job in request("GET", "overview")["jobs"] if job["name"] == name]
        live = [job for job in named if job["state"] not in _OVER]
        if len(live) != 1:  # with none yet, it may be on its way; with several, ours cannot be told
            return bool(named) and not live
        request("PATCH", f"{live[0]['jid']}?mode=cancel")
        time.sleep(1)
    return False


@contextlib.contextmanager
def runner() -> Iterator[Any]:
    """A FlinkRunner whose own job server ends with the block. Beam leaves that to atexit, which the command skips."""
    with contextlib.ExitStack() as servers:

        class FlinkRunner(flink_runner.FlinkRunner):
            def default_job_server(self, options: Any) -> Any:
                server = super().default_job_server(options)
                servers.callback(server.stop)
                return server

        yield FlinkRunner()
