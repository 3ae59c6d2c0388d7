"""The package staged for Dataflow, installed beside Beam alone, runs the graph that was submitted with it."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import dataflow, loopback, making, stores, videos, wheels
from tests.support.running import digests, in_process_of_its_own, manifest, pairfold

pytestmark = pytest.mark.cluster


class Container:
    """A new virtual environment, set up as Beam's container sets itself up."""

    def __init__(self, folder, store):
        self.folder, self.store, self.python, self.wheel = folder, store, folder / "venv/bin/python", None
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        self.install(wheels.BEAM)

    def install(self, requirement):
        done = self.run("-m", "pip", "install", "--no-compile", "--no-index", "-f", wheels.FOLDER, requirement)
        assert done.returncode == 0, done.stderr

    def run(self, *arguments):
        command, variables = [self.python, *map(str, arguments)], os.environ | {"PYTHONPATH": str(loopback.SITE)}
        return subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)

    def fetch(self, url, name):
        (self.folder / name).write_bytes(self.store.get(url.removeprefix(f"{self.store.url}/")))
        return self.folder / name

    def staged_wheel(self, job):
        (name,) = self.fetch(job.packages["extra_packages.txt"], "extra_packages.txt").read_text().split()
        return self.fetch(job.packages[name], name)

    def work(self, job):
        if not self.wheel:
            self.wheel = self.staged_wheel(job)
            self.install(self.wheel)
        done = self.run(Path(__file__).with_name("run_graph.py"), self.fetch(job.options["pipelineUrl"], "graph"))
        return done.stderr if done.returncode else None


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_staged_package_runs_the_submitted_job_in_a_clean_environment(tmp_path):
    job = [*videos.arguments(tmp_path), "--split-by", "item"]
    pairfold(*job, "--output", tmp_path / "local", "--workers", 1)
    with stores.gcs() as store, stores.in_use(store), dataflow.service() as service:
        container = Container(tmp_path, store)
        service.worker = container.work
        cloud = ["--runner=DataflowRunner", "--project=some-project", "--region=us-central1", *service.beam_flags]
        cloud += [f"--temp_location={store.url}/tmp"]
        in_process_of_its_own(*store.upload(job), "--output", f"{store.url}/out", *cloud)
        assert store.digests("out") == digests(tmp_path / "local")
        assert store.manifest("out")["counts"] == manifest(tmp_path / "local")["counts"]

        listed = container.run("-m", "pip", "list", "--format=json", "--disable-pip-version-check").stdout
        assert not {"tensorflow", "tfx-bsl", "tfx_bsl"} & {each["name"] for each in json.loads(listed)}
        home = container.run("-c", "import beam_pipeline; print(beam_pipeline.__file__)").stdout
        assert home.startswith(str(tmp_path / "venv"))

        # Now the launcher is an installed wheel too, with no checkout, and the data has a mistake.
        first = contents(container.wheel)
        job[4] = making.write_rows(tmp_path / "bad.tsv", [("v1", "v2", 1), ("v1", "nobody", 0)])
        done = container.run("-m", "beam_pipeline", *store.upload(job), "--output", f"{store.url}/bad", *cloud)
        assert done.returncode == 1
        assert "\nerror: 1 of 2 label rows were rejected" in done.stderr
        assert "bad.tsv:2  no item has id nobody" in done.stderr
        assert "Traceback" not in done.stderr
        assert contents(container.staged_wheel(service.jobs[1])) == first
        assert store.list("bad") == []
