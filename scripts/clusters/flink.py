"""A Flink cluster: a job manager, Beam's job server, and two task managers with a Python worker pool each."""

import json
import urllib.request
from pathlib import Path

from scripts.clusters import hosts, services
from scripts.clusters.services import LOOPBACK, Plan, Service, Settings

NAME = "flink"
TASK_MANAGERS = 2
HEAP = 640  # MB, of each task manager
# Each task manager takes this for the address of its own pool: see OwnPool.java.
POOL_ADDRESS = "pool:///own"
_SMALL = ["-Xms192m", "-Xmx512m"]  # the heap of a service that holds no data


def plan(settings: Settings, jars: Path) -> Plan:
    """Writes the configuration under the state folder, and returns what to run."""
    state, apart = settings.state, settings.separate_hosts
    rpc, rest, jobs, *pools = services.free_ports(3 + TASK_MANAGERS)
    shared = _configuration(settings, hosts.connect() if apart else LOOPBACK, rpc, rest)

    def configure(folder: Path, seen_as: Path, address: str) -> None:
        services.prepare(folder)
        own = {"taskmanager.host": address, "taskmanager.bind-host": address, "io.tmp.dirs": seen_as / "tmp"}
        (folder / "flink-conf.yaml").write_text("".join(f"{name}: {value}\n" for name, value in (shared | own).items()))

    configure(state, state, LOOPBACK)
    entry = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
    driver = "org.apache.beam.runners.flink.FlinkJobServerDriver"
    master = f"{LOOPBACK}:{rest}"
    to_flink = [f"--flink-master={master}", f"--flink-conf-dir={state}"]
    planned = [
        Service("job-manager", state, services.java(state, jars, _SMALL, entry, "--configDir", str(state))),
        services.job_server(state, jobs, jars, _SMALL, driver, *to_flink),
    ]
    for number, port in enumerate(pools):
        node = state / f"node-{number}"
        seen_as = state if apart else node
        configure(node, seen_as, hosts.address(number) if apart else LOOPBACK)
        enter = hosts.add(number, node, state) if apart else []
        flags = [*(f"-X{bound}{settings.heap or HEAP}m" for bound in ("ms", "mx")), "-XX:MaxDirectMemorySize=1g"]
        flags += [f"-Dpool.address={LOOPBACK}:{port}"]
        task_manager = services.java(seen_as, jars, flags, "OwnPool", "--configDir", str(seen_as))
        planned.append(Service("task-manager", node, [*enter, *task_manager]))
        planned.append(Service("worker-pool", node, [*enter, *services.worker_pool(port)]))
    flags = ["--runner=FlinkRunner", f"--flink_master={master}", f"--parallelism={TASK_MANAGERS}"]
    return Plan(planned, [*flags, *services.worker_flags(POOL_ADDRESS)], jobs, f"http://{master}")


def is_ready(plan: Plan) -> bool:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(f"{plan.rest_url}/overview", timeout=5) as response:
            return json.load(response)["taskmanagers"] == TASK_MANAGERS
    except OSError:
        return False


def _configuration(settings: Settings, job_manager: str, rpc: int, rest: int) -> dict[str, object]:
    return {
        "jobmanager.rpc.address": job_manager,
        "jobmanager.rpc.port": rpc,
        # Separate hosts reach it on their bridge, and its own REST server on loopback. Their network has no way out.
        "jobmanager.bind-host": "0.0.0.0" if settings.separate_hosts else LOOPBACK,
        "rest.address": LOOPBACK,
        "rest.bind-address": LOOPBACK,
        "rest.port": rest,
        # With restarts, one task manager has room for the whole job, in case the other is lost.
        "taskmanager.numberOfTaskSlots": TASK_MANAGERS if settings.restarts else 1,
        "taskmanager.load-balance.mode": "SLOTS",
        # The sorting shuffle reserves 512 network buffers for each edge of the job, and soon runs out.
        "taskmanager.network.sort-shuffle.min-parallelism": 1000,
        # Beam's --number_of_execution_retries has no effect on a batch job here. A retry must come after Beam has
        # let go of the dead worker, or it is handed the same one.
        "restart-strategy.type": "fixed-delay",
        "restart-strategy.fixed-delay.attempts": settings.restarts,
        "restart-strategy.fixed-delay.delay": f"{services.WORKER_LINGER_MS + 3000} ms",
        # A dead task manager is noticed at the second heartbeat that cannot be delivered.
        "heartbeat.interval": 2000,
        # On busy cores, a task manager can take more than the default 10 s to accept the tasks of a large graph.
        "pekko.ask.timeout": "60 s",
        "web.submit.enable": "false",
        # A task manager that comes up before the job manager would wait ten seconds to try again.
        "cluster.registration.error-delay": 200,
        "pekko.retry-gate-closed-for": 50,
        # Flink's shell scripts derive these from a total; a task manager started directly needs every one.
        "taskmanager.cpu.cores": 1,
        "taskmanager.memory.framework.heap.size": "32m",
        "taskmanager.memory.framework.off-heap.size": "128m",
        "taskmanager.memory.task.heap.size": f"{(settings.heap or HEAP) - 32}m",
        "taskmanager.memory.task.off-heap.size": "512m",
        "taskmanager.memory.network.min": "64m",
        "taskmanager.memory.network.max": "64m",
        "taskmanager.memory.managed.size": "512m",
        "taskmanager.memory.jvm-metaspace.size": "256m",
        "taskmanager.memory.jvm-overhead.min": "192m",
        "taskmanager.memory.jvm-overhead.max": "192m",
    }
