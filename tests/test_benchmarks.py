import subprocess
import sys

from tests.support.shared import ROOT


def test_pairfold_and_its_peers_write_the_same_records(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "video", "--share", "0.001", "--runs", "1", "--folder", tmp_path]
    command += ["--peers", "expert"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "all wrote the same 68 records" in done.stdout, done.stderr
    assert not list(tmp_path.iterdir())
