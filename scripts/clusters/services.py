"""What the engines' services have in common: how a JVM, a job server and a worker pool are started."""

import socket
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

LOOPBACK = "127.0.0.1"
# Without this a Python worker is stopped whenever no stage is using it, and started again for the next.
WORKER_LINGER_MS = 5000

ENVIRONMENT = {
    # Beam's Java side sets up gs:// at start, and would look for credentials at Google's metadata address.
    "NO_GCE_CHECK": "true",
    "SPARK_LOCAL_IP": LOOPBACK,
    # A worker has many threads that pass large buffers to each other. With a heap for each, and another for Arrow,
    # every heap keeps its own peak.
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}

_OPENED = "io lang lang.invoke lang.reflect net nio time util util.concurrent util.concurrent.atomic"
_JVM_FLAGS = [
    # Jobs here are short: the optimising compiler and a parallel collector cost more than they give.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    # The error usually fails the job, which then names it. In a thread of gRPC's, it would leave the job waiting.
    "-XX:OnOutOfMemoryError=(sleep 15 && kill -9 %p) &",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",  # much of a short job's time goes into loading classes
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
    "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
    *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in _OPENED.split()),
]


@dataclass(frozen=True)
class Settings:
    state: Path  # the folder for logs, pids and scratch files
    restarts: int = 0
    heap: int | None = None  # in MB, of each JVM that runs tasks
    separate_hosts: bool = False


@dataclass(frozen=True)
class Service:
    name: str
    folder: Path
    command: list[str]


@dataclass(frozen=True)
class Plan:
    services: list[Service]
    flags: list[str]  # for Beam, but for the job server's address
    job_port: int
    rest_url: str | None = None


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def prepare(folder: Path) -> None:
    """Makes the files that `java` names."""
    (folder / "tmp").mkdir(parents=True)
    # With a hosts file of its own the JVM asks no name server, and takes loopback for the machine's address.
    (folder / "hosts").write_text(f"{LOOPBACK} localhost {socket.gethostname()}\n")


def java(folder: Path, jars: Path, flags: Sequence[str], main_class: str, *arguments: str) -> list[str]:
    files = [f"-Djdk.net.hosts.file={folder / 'hosts'}", f"-Djava.io.tmpdir={folder / 'tmp'}"]
    return ["java", *_JVM_FLAGS, *flags, *files, "-cp", str(jars / "*"), "OnLoopback", main_class, *arguments]


def job_server(state: Path, port: int, jars: Path, flags: Sequence[str], main_class: str, *arguments: str) -> Service:
    places = [f"--artifacts-dir={state / 'tmp' / 'artifacts'}", f"--job-host={LOOPBACK}"]
    ports = [f"--job-port={port}", "--artifact-port=0", "--expansion-port=0"]
    return Service("job-server", state, java(state, jars, flags, "JobServer", main_class, *arguments, *places, *ports))


def answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def worker_pool(port: int) -> list[str]:
    return [sys.executable, "-P", str(Path(__file__).resolve().with_name("worker_pool.py")), f"{LOOPBACK}:{port}"]


def worker_flags(pool: str) -> list[str]:
    linger = f"--environment_cache_millis={WORKER_LINGER_MS}"
    return ["--environment_type=EXTERNAL", f"--environment_config={pool}", linger]
