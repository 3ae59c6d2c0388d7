"""Where the report goes, and what it refuses."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.report.reporting import Report
from tests.support import stores
from tests.support.running import SAMPLE, manifest, pairfold


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "out"
    pairfold("pairs", *SAMPLE, "--output", folder, "--workers", 1)
    return folder


def test_two_workers_the_default_output_and_no_tensorflow(sample):
    code = "import sys; from beam_pipeline.cli.main import main; assert main() == 0; print('tensorflow' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, "report", ".", "--workers=2"], cwd=sample, capture_output=True, text=True
    )
    assert done.stdout == "Wrote report.html and report.statistics.pbtxt.\nFalse\n", done.stderr
    assert "<h1>out</h1>" in (sample / "report.html").read_text(encoding="utf-8")
    sim = Report(sample / "report.html").features()["sim"].num_stats
    assert (sim.common_stats.tot_num_values, sim.mean) == pytest.approx((1500, np.loadtxt(SAMPLE[3], usecols=2).mean()))


@pytest.mark.parametrize("copied", [False, True])
def test_the_datasets_own_files_are_safe(sample, tmp_path, copied):
    folder = shutil.copytree(sample, tmp_path / "copy") if copied else sample
    (tmp_path / "link").symlink_to(folder / "parts")
    for path in ("parts/a.html", "folds/0/a.html", ".pairfold/a.html", "x/../parts/a.html", tmp_path / "link/a.html"):
        assert "among a dataset's own files" in pairfold("report", folder, "--output", folder / path, status=2).err
    for name in ("manifest.json", "schema.pbtxt", ""):
        assert "ends in .html" in pairfold("report", folder, "--output", folder / name, status=2).err
    pairfold("verify", folder)


def test_a_damaged_dataset_leaves_no_report(sample, tmp_path):
    folder = shutil.copytree(sample, tmp_path / "copy")
    path = folder / manifest(folder)["files"][2]["path"]
    path.write_bytes(path.read_bytes().replace(b"title_1", b"title_3", 1))
    assert "wrong CRC" in pairfold("report", folder, "--output", tmp_path / "a.html", status=1).err
    assert [each.name for each in tmp_path.iterdir()] == ["copy"]


def test_wrong_calls(sample, tmp_path):
    assert "has no manifest.json" in pairfold("report", tmp_path, status=1).err
    assert "knows --colour" in pairfold("report", sample, "--colour", status=2).err
    cloud = ["--runner=DataflowRunner", "--project=p", "--region=r", "--temp_location=gs://b/t"]
    assert "workers cannot see" in pairfold("report", sample, *cloud, status=2).err


@pytest.mark.parametrize("serve", [stores.s3, stores.gcs])
def test_inspect_and_report_in_a_store(sample, serve):
    with serve() as store, stores.in_use(store):
        listed = manifest(sample)
        for path in ["manifest.json", *(file["path"] for file in listed["files"])]:
            store.put(f"data/{path}", (sample / path).read_bytes())
        url, first = f"{store.url}/data", listed["files"][0]
        assert pairfold("inspect", url).out.replace(url, str(sample)) == pairfold("inspect", sample).out
        assert f"{first['records']} tf.Example records" in pairfold("inspect", f"{url}/{first['path']}").out
        pairfold("report", url, "--output", f"{url}/parts/a.html", status=2)
        pairfold("report", url, "--output", f"{url}/a.html", "--workers", 1)
        assert b"<dd>1,500</dd>" in store.get("data/a.html")
        assert b"num_examples: 1500" in store.get("data/a.statistics.pbtxt")
