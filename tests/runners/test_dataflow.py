"""Dry runs, and submissions to a stand-in that runs nothing. tests/cluster runs what is submitted."""

import ast
import email
import importlib.metadata
import io
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from apache_beam.runners.dataflow.dataflow_runner import DataflowRunner
from packaging.utils import canonicalize_name

from beam_pipeline.recipes import build
from beam_pipeline.runners import package
from beam_pipeline.splits.by_item import ByItem
from tests.support import dataflow, stores
from tests.support.recipes import EXAMPLES, RECIPES
from tests.support.running import SAMPLE, pairfold
from tests.support.shared import ROOT

CLOUD = ["--runner=DataflowRunner", "--project=some-project", "--region=us-central1"]
PLACE = ["--project", "some-project", "--region=us-central1", "--bucket", "gs://bucket/"]


def job_in(url):
    return ["pairs", "--items", f"{url}/items*", "--labels", f"{url}/labels.tsv", "--output", f"{url}/out"]


@pytest.fixture
def store():
    with stores.gcs() as served, stores.in_use(served):
        yield served


@pytest.fixture
def script(tmp_path):
    """run_dataflow.sh in a checkout whose set-up only says that it was called, and gives this interpreter."""
    root = tmp_path / "a checkout"
    for name, text in {"scripts/setup_venv.sh": "echo set-up >&2", ".venv/bin/python": 'exec "$REAL" "$@"'}.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(f"#!/bin/sh\n{text}\n")
        (root / name).chmod(0o755)
    shutil.copy(ROOT / "run_dataflow.sh", root)
    (tmp_path / "here").mkdir()

    def run(*arguments, **variables):
        unset = {"GOOGLE_CLOUD_PROJECT": "", "DATAFLOW_REGION": "", "DATAFLOW_BUCKET": ""}
        environment = os.environ | unset | {"REAL": sys.executable, "TMPDIR": str(tmp_path / "here")} | variables
        command = [root / "run_dataflow.sh", *arguments]
        return subprocess.run(command, env=environment, cwd=tmp_path / "here", capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (job_in("gs://bucket"), "--project (or GOOGLE_CLOUD_PROJECT), --region (or DATAFLOW_REGION), --bucket"),
        ([*PLACE, "--project=1234", *job_in("gs://bucket")], "--project 1234 is not"),
        ([*PLACE, "--region=us-central1-a", *job_in("gs://bucket")], "--region us-central1-a is not"),
        ([*PLACE, "--bucket=s3://bucket", *job_in("gs://bucket")], "--bucket s3://bucket is not"),
        ([*PLACE, *job_in("data")], "--output data/out is on this machine"),
        ([*PLACE, *job_in("gs://bucket"), "--region"], "--region needs a value"),
        ([*PLACE, *job_in("gs://bucket"), "--runner=FlinkRunner"], "Drop --runner"),
        (PLACE, "name a recipe"),
    ],
)
def test_the_script_refuses_before_it_sets_up(script, arguments, said):
    done = script(*arguments)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, said in line) == (2, True), line


def test_a_dry_run_connects_to_nothing_and_writes_nothing(script, store, tmp_path):
    place = {"GOOGLE_CLOUD_PROJECT": "some-project", "DATAFLOW_REGION": "us-central1", "DATAFLOW_BUCKET": "bucket"}
    done = script("--dry-run", *job_in(store.url), **place)
    assert (done.returncode, done.stderr) == (0, "set-up\n")
    assert done.stdout.startswith("Dry run: the options and the job are valid.")
    assert store.log == list((tmp_path / "here").iterdir()) == []


def test_a_dry_run_goes_through_beams_validation():
    flags = [*CLOUD, "--temp_location=gs://bucket/tmp", "--job_name=Not_Valid", "--dry-run"]
    assert "Invalid job_name (Not_Valid)" in pairfold(*job_in("gs://bucket"), *flags, status=2).err


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.usefixtures("quick_beam")
def test_each_other_recipe_passes_a_dry_run(recipe, store):
    arguments = [each.replace(str(EXAMPLES), store.url) for each in RECIPES[recipe]]
    flags = [*CLOUD, f"--temp_location={store.url}", "--dry-run", "--json"]
    assert '"dry_run": true' in pairfold(*arguments, f"--output={store.url}/out", *flags).out
    assert store.log == []


def submit(store, *arguments):
    with dataflow.service() as service:
        flags = [*CLOUD, f"--temp_location={store.url}/tmp", *service.beam_flags]
        err = pairfold(*arguments, *flags, status=1).err
    # The stand-in said "done" without running anything, and that is not taken on trust.
    assert "the job left no dataset" in err
    assert store.list("out") == []
    return service.jobs[0]


def fetch(store, url):
    return store.get(url.removeprefix(f"{store.url}/"))


def test_the_submission_has_the_graph_the_options_and_the_package(store):
    job = submit(store, "pairs", *store.upload(SAMPLE), "--output", f"{store.url}/out", "--max_num_workers=7")
    assert (job.project, job.region) == ("some-project", "us-central1")
    assert job.body["name"].startswith("pairfold-")
    assert job.options["temp_location"].startswith(f"{store.url}/tmp")
    assert (job.options["max_num_workers"], job.options["save_main_session"]) == (7, False)

    graph = job.pipeline(lambda url: fetch(store, url)).components
    names = {transform.unique_name for transform in graph.transforms.values()}
    assert {"JoinPairs/ById1/CoGroupByKey", "AssignFolds", "WriteDataset/WriteRecords/WriteFiles"} <= names
    assert [environment.urn for environment in graph.environments.values()] == ["beam:env:docker:v1"]

    name = fetch(store, job.packages["extra_packages.txt"]).decode().strip()
    assert set(job.packages) == {name, "extra_packages.txt"}
    with zipfile.ZipFile(io.BytesIO(fetch(store, job.packages[name]))) as wheel:
        assert wheel.read("beam_pipeline/errors.py") == (ROOT / "beam_pipeline/errors.py").read_bytes()
        (about,) = (wheel.read(each) for each in wheel.namelist() if each.endswith("/METADATA"))
    needs = dict(each.split("==") for each in email.message_from_bytes(about).get_all("Requires-Dist"))
    assert needs["mmh3"] == importlib.metadata.version("mmh3")
    assert not {"tensorflow", "tfx-bsl", "boto3"} & set(needs)


def test_the_graph_does_not_grow_with_files_folds_or_shards(store):
    def graph(name, files, *more):
        for number in range(files):
            store.put(f"{name}/items-{number}", b"id,text\na,b\n")
        labels = store.put(f"{name}/labels", b"a,a\n")
        job = submit(store, "pairs", f"--items={store.url}/{name}/items*", f"--labels={labels}", *more)
        return job.pipeline(lambda url: fetch(store, url)), job.request_bytes

    output = f"--output={store.url}/out"
    small, small_request = graph("a", 1, output, "--folds=2")
    large, large_request = graph("b", 60, output, "--folds=50", "--shard-size=1kB")
    assert len(large.components.transforms) == len(small.components.transforms)
    assert large.ByteSize() < small.ByteSize() * 1.01 < 1_000_000
    assert large_request < small_request * 1.01


def test_a_dry_run_builds_the_graph_that_a_large_input_is_submitted_with(store, monkeypatch):
    graphs, run = [], DataflowRunner.run_pipeline

    def noted(runner, *arguments):
        try:
            return run(runner, *arguments)
        finally:
            steps = runner.proto_pipeline.components.transforms.values()
            graphs.append({step.unique_name: (step.spec.urn, len(step.inputs), len(step.outputs)) for step in steps})

    monkeypatch.setattr(DataflowRunner, "run_pipeline", noted)
    monkeypatch.setattr(build, "_LARGE_INPUT", 1)
    job = ["pairs", *store.upload(SAMPLE), "--output", f"{store.url}/out"]
    pairfold(*job, *CLOUD, f"--temp_location={store.url}/tmp", "--dry-run")
    submit(store, *job)
    dry, submitted = graphs
    assert dry == submitted


def test_workers_get_an_optional_library_only_if_the_launcher_has_imported_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "spacy", raising=False)
    without = package.requirements()
    monkeypatch.setitem(sys.modules, "spacy", object())
    assert package.requirements() - without == {"spacy"}
    assert not {"pytest", "moto", "boto3", "tensorflow"} & without


def test_workers_get_boto3_only_for_s3():
    assert "boto3" in package.libraries_for({"items": ["gs://a/b"], "output": ["s3://a/c"]})
    assert "boto3" not in package.libraries_for({"items": ["gs://a/b"], "output": ["gs://a/c"]})


def test_the_package_asks_for_every_library_that_a_build_imports(tmp_path):
    imported = set()
    for path in (ROOT / "beam_pipeline").rglob("*.py"):
        if path.relative_to(ROOT).parts[1] not in ("cli", "report", "scoring", "loading"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    names = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
                    imported.update(name.partition(".")[0] for name in names)
    with_beam, optional = {"apache_beam", "google", "grpc", "packaging", "requests"}, {"boto3", "botocore", "spacy"}
    others = imported - sys.stdlib_module_names - with_beam - optional - {"beam_pipeline"}
    providers = importlib.metadata.packages_distributions()
    with zipfile.ZipFile(package.write_wheel(tmp_path)) as wheel:
        (about,) = (wheel.read(each) for each in wheel.namelist() if each.endswith("/METADATA"))
    asked = {
        canonicalize_name(each.split("==")[0]) for each in email.message_from_bytes(about).get_all("Requires-Dist")
    }
    assert [name for name in others if not asked & set(map(canonicalize_name, providers[name]))] == []


@pytest.mark.parametrize(
    ("flags", "asked"),
    [("--split-by=item", ByItem.gigabytes), ("--split-by=item --flexrs_goal=COST_OPTIMIZED", 0)],
)
@pytest.mark.usefixtures("quick_beam")
def test_only_the_step_that_decides_asks_for_a_larger_worker(store, flags, asked):
    job = submit(store, "pairs", *store.upload(SAMPLE), "--output", f"{store.url}/out", *flags.split())
    graph = job.pipeline(lambda url: fetch(store, url)).components
    hints = {
        step.unique_name: int(hint)
        for step in graph.transforms.values()
        if step.environment_id and not step.subtransforms
        for hint in graph.environments[step.environment_id].resource_hints.values()
    }
    assert hints == ({"AssignFolds/FoldAtOnce/Decide/Call/ParDo(Call)": asked * 10**9} if asked else {})
    assert store.list("tmp/pairfold-run-") == []


@pytest.mark.parametrize("large", ["--layout=copies", "--shard-size=30GB"])
def test_large_files_for_another_store_need_a_disk(large):
    flags = [*CLOUD, "--temp_location=gs://bucket/tmp", "--dry-run", large]
    assert "Give --disk_size_gb" in pairfold(*job_in("s3://bucket"), *flags, status=2).err
    pairfold(*job_in("s3://bucket"), *flags, "--disk_size_gb=100")
