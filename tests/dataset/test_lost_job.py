"""On a disk, the folder of a job that may still be running is left alone, and can be committed later."""

import os
import shlex
import shutil

import pytest

from beam_pipeline.dataset import publish
from beam_pipeline.dataset.output import Output
from beam_pipeline.dataset.reader import open_dataset
from beam_pipeline.dataset.runs import new_run
from beam_pipeline.errors import JobLost
from tests.dataset.kill_at_every_step import republish
from tests.support.running import digests, pairfold


@pytest.fixture
def lost(tmp_path, capsys):
    """The run's folder, and the command that the user was given."""
    publisher = publish.publisher(Output(str(tmp_path / "my out")), new_run())
    with pytest.raises(JobLost), publisher.claim():
        raise JobLost("no answer")
    return publisher.folder, shlex.split(capsys.readouterr().err.rpartition("with: pairfold ")[2])


def finish(folder, dataset):
    source = open_dataset(dataset)
    shutil.copytree(source.root, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("folds", "manifest.json"))
    publish.stage(folder, source.manifest)


def test_the_job_finishes_and_is_committed(lost, dataset, tmp_path):
    folder, command = lost
    assert "is still running, wait" in pairfold(*command, status=1).err
    finish(folder, dataset)
    assert pairfold(*command).out.startswith("Wrote 8 records")
    pairfold("verify", tmp_path / "my out")
    assert digests(tmp_path / "my out") == digests(dataset)


def test_other_runs_leave_the_folder_for_a_week(lost, dataset, tmp_path):
    republish(dataset, tmp_path / "my out")
    os.utime(f"{lost[0]}/work/lost", (0, 0))
    republish(dataset, tmp_path / "my out")
    assert not os.path.exists(lost[0])


def test_a_later_commit_removes_a_finished_build_and_says_so(lost, dataset, tmp_path, capsys):
    finish(lost[0], dataset)
    republish(dataset, tmp_path / "my out")
    said = capsys.readouterr().err
    assert "pairfold commit" in said and f"removing {lost[0]}" in said and not os.path.exists(lost[0])
