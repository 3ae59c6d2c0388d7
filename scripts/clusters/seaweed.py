"""SeaweedFS as a real S3 server, for the cluster tests and the benchmark."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import boto3
import botocore.config
import botocore.exceptions

from scripts.clusters import jars, processes, services

NAME, BUCKET = "seaweedfs", "pairfold"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_DEFAULT_REGION": "us-east-1"}
_START_SECONDS = 120


class Server(NamedTuple):
    endpoint: str
    client: Any  # boto3's
    process: processes.Process


@contextlib.contextmanager
def running(folder: Path, address: str = services.LOOPBACK) -> Iterator[Server]:
    """Serves an empty BUCKET at `address`, from `folder`. Its other services listen on loopback."""
    weed = shutil.which("weed") or shutil.which("weed", path=jars.cache_folder("seaweedfs") / "bin")
    if not weed:
        raise RuntimeError("SeaweedFS is missing. Put its `weed` on PATH, or run scripts/fetch_clusters.sh.")
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, services.free_ports(len(names)), strict=True))
    flags = {**ports, "dir": folder, "ip": services.LOOPBACK, "s3": "true", "s3.ip.bind": address, "s3.port.iceberg": 0}
    flags |= {"master.telemetry": "false", "master.peers": "none", "volume.max": 100, "volume.minFreeSpace": 0}
    folder.mkdir(parents=True)
    command = [weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
    process = processes.spawn(NAME, command, folder, {**os.environ, **CREDENTIALS})
    try:
        endpoint, deadline = f"http://{address}:{ports['s3.port']}", time.monotonic() + _START_SECONDS
        session = boto3.Session("testing", "testing", None, "us-east-1")
        probe = session.client("s3", endpoint_url=endpoint, config=botocore.config.Config(retries={"max_attempts": 0}))
        while not _takes_objects(probe):
            if not process.is_running() or time.monotonic() > deadline:
                raise RuntimeError(f"SeaweedFS did not start. Its log is under {folder}")
            time.sleep(0.2)
        yield Server(endpoint, session.client("s3", endpoint_url=endpoint), process)
    finally:
        processes.end([process])
        for port in ports.values():
            for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                left.unlink()


def _takes_objects(client: Any) -> bool:
    """The gateway answers, and makes buckets, some seconds before it has a volume to write to."""
    failures = botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError
    with contextlib.suppress(*failures):
        client.create_bucket(Bucket=BUCKET)
    with contextlib.suppress(*failures):
        client.put_object(Bucket=BUCKET, Key="probe", Body=bytes(1 << 20))
        client.delete_object(Bucket=BUCKET, Key="probe")
        return True
    return False
