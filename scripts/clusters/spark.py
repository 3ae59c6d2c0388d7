"""Spark with a local master of two cores, inside Beam's job server, and one Python worker pool."""

from pathlib import Path

from scripts.clusters import services
from scripts.clusters.services import LOOPBACK, Plan, Service, Settings

NAME = "spark"
CORES = 2
HEAP = 2048  # MB


def plan(settings: Settings, jars: Path) -> Plan:
    if settings.separate_hosts:
        raise RuntimeError("Spark runs in one process here. Drop --separate-hosts.")
    state, (port, pool_port) = settings.state, services.free_ports(2)
    services.prepare(state)
    (node := state / "node-0").mkdir()
    properties = {"ui.enabled": "false", "driver.host": LOOPBACK, "default.parallelism": CORES}
    flags = [f"-Xmx{settings.heap or HEAP}m", "-Dlog4j2.level=WARN"]
    flags += [f"-Dspark.{name}={value}" for name, value in properties.items()]
    master = f"local[{CORES},{settings.restarts + 1}]"
    driver = "org.apache.beam.runners.spark.SparkJobServerDriver"
    server = services.job_server(state, port, jars, flags, driver, f"--spark-master-url={master}")
    pool = Service("worker-pool", node, services.worker_pool(pool_port))
    return Plan([server, pool], ["--runner=SparkRunner", *services.worker_flags(f"{LOOPBACK}:{pool_port}")], port)


def is_ready(plan: Plan) -> bool:
    """Spark itself starts with each job."""
    return True
