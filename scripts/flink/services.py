"""The command line and configuration of each of the cluster's services."""

import re
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
TASK_MANAGERS = 2
# Each task manager takes this for the address of its own pool: see OwnPool.java.
POOL_ADDRESS = "pool:///own"
WORKER_LINGER_MS = 5000

JVM_FLAGS = [
    # Jobs here are short: the optimising compiler and a parallel collector cost more than they give.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
    *(
        f"--add-opens=java.base/{package}=ALL-UNNAMED"
        for package in (
            "java.io",
            "java.lang",
            "java.lang.reflect",
            "java.net",
            "java.nio",
            "java.time",
            "java.util",
            "java.util.concurrent",
            "java.util.concurrent.atomic",
            "sun.nio.ch",
        )
    ),
]


@dataclass(frozen=True)
class Ports:
    rpc: int
    rest: int
    pools: list[int]

    @classmethod
    def free(cls) -> "Ports":
        sockets = [socket.create_server((HOST, 0)) for _ in range(2 + TASK_MANAGERS)]
        rpc, rest, *pools = [each.getsockname()[1] for each in sockets]
        for each in sockets:
            each.close()
        return cls(rpc, rest, pools)


@dataclass(frozen=True)
class Service:
    name: str
    folder: Path
    command: list[str]


def configure(state: Path, jars: Path, ports: Ports, restarts: int) -> list[Service]:
    """Writes the configuration under `state` and returns what to run."""
    (state / "tmp").mkdir()
    settings = _flink_settings(state, ports, restarts)
    (state / "flink-conf.yaml").write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))
    # With a hosts file of its own the JVM asks no name server, and takes loopback for the machine's address.
    (state / "hosts").write_text(f"{HOST} localhost {socket.gethostname()}\n")

    def java(flags: list[str], main_class: str, *arguments: str) -> list[str]:
        files = [f"-Djdk.net.hosts.file={state / 'hosts'}", f"-Djava.io.tmpdir={state / 'tmp'}"]
        return ["java", *flags, *JVM_FLAGS, *files, "-cp", str(jars / "*"), "OnLoopback", main_class, *arguments]

    config = ("--configDir", str(state))
    job_manager = java(["-Xmx1g"], "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint", *config)
    job_server = java(
        ["-Xmx1g"],
        "JobServer",
        f"--flink-master={HOST}:{ports.rest}",
        f"--flink-conf-dir={state}",
        f"--artifacts-dir={state / 'tmp' / 'artifacts'}",
        f"--job-host={HOST}",
        "--job-port=0",
        "--artifact-port=0",
        "--expansion-port=0",
    )
    pool_script = str(Path(__file__).resolve().with_name("worker_pool.py"))

    services = [Service("job-manager", state, job_manager), Service("job-server", state, job_server)]
    for node, port in zip(nodes(state), ports.pools, strict=True):
        node.mkdir()
        task_manager = java(["-Xmx2g", f"-Dpool.address={HOST}:{port}"], "OwnPool", *config)
        pool = [sys.executable, pool_script, f"{HOST}:{port}"]
        services += [Service("task-manager", node, task_manager), Service("worker-pool", node, pool)]
    return services


def nodes(state: Path) -> list[Path]:
    """The working folders: one for each task manager and its pool."""
    return [state / f"node-{number}" for number in range(TASK_MANAGERS)]


def job_port(state: Path) -> int | None:
    """The port that the job server chose, once its log tells."""
    found = re.search(r"JobService started on \S+:(\d+)\n", (state / "job-server.log").read_text(errors="replace"))
    return int(found[1]) if found else None


def beam_flags(port: int, ports: Ports) -> list[str]:
    return [
        "--runner=FlinkRunner",
        f"--job_endpoint={HOST}:{port}",
        f"--flink_master={HOST}:{ports.rest}",  # only for cancelling, which the job server does not pass on
        "--environment_type=EXTERNAL",
        f"--environment_config={POOL_ADDRESS}",
        f"--parallelism={TASK_MANAGERS}",
        # Without this a worker is stopped whenever no stage is using it, and started again for the next.
        f"--environment_cache_millis={WORKER_LINGER_MS}",
    ]


def _flink_settings(state: Path, ports: Ports, restarts: int) -> dict[str, object]:
    return {
        "jobmanager.rpc.address": HOST,
        "jobmanager.rpc.port": ports.rpc,
        "jobmanager.bind-host": HOST,
        "rest.address": HOST,
        "rest.bind-address": HOST,
        "rest.port": ports.rest,
        "taskmanager.host": HOST,
        "taskmanager.bind-host": HOST,
        "taskmanager.numberOfTaskSlots": 1,
        "io.tmp.dirs": state / "tmp",
        # The sorting shuffle reserves 512 network buffers for each edge of the job, and soon runs out.
        "taskmanager.network.sort-shuffle.min-parallelism": 1000,
        # Beam's --number_of_execution_retries has no effect on a batch job here. A retry must come after Beam has
        # let go of the dead worker, or it is handed the same one.
        "restart-strategy.type": "fixed-delay",
        "restart-strategy.fixed-delay.attempts": restarts,
        "restart-strategy.fixed-delay.delay": f"{WORKER_LINGER_MS + 3000} ms",
        "web.submit.enable": "false",
        # A task manager that comes up before the job manager would wait ten seconds to try again.
        "cluster.registration.error-delay": 200,
        "pekko.retry-gate-closed-for": 50,
        # Flink's shell scripts derive these from a total; a task manager started directly needs every one.
        "taskmanager.cpu.cores": 1,
        "taskmanager.memory.framework.heap.size": "128m",
        "taskmanager.memory.framework.off-heap.size": "128m",
        "taskmanager.memory.task.heap.size": "1920m",
        "taskmanager.memory.task.off-heap.size": "512m",
        "taskmanager.memory.network.min": "256m",
        "taskmanager.memory.network.max": "256m",
        "taskmanager.memory.managed.size": "1024m",
        "taskmanager.memory.jvm-metaspace.size": "256m",
        "taskmanager.memory.jvm-overhead.min": "192m",
        "taskmanager.memory.jvm-overhead.max": "192m",
    }
