"""An output that nobody reads, as after `| head`, changes neither a command's work nor its exit status."""

import os
import subprocess

import pytest

from tests.dataset.test_copy import INPUTS
from tests.support.running import COMMAND, pairfold


@pytest.fixture
def closed():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def run(*arguments, stderr=subprocess.PIPE, **options):
    environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
    done = subprocess.run([*COMMAND, *map(str, arguments)], stderr=stderr, env=environment, timeout=300, **options)
    return done.returncode, done.stderr


def test_a_build_finishes_with_both_outputs_closed(closed, tmp_path):
    assert run("pairs", *INPUTS, "--folds", 2, "--output", tmp_path, stdout=closed, stderr=closed)[0] == 0
    pairfold("verify", tmp_path)


def test_other_commands_keep_their_status_and_print_no_traceback(closed, dataset):
    assert run("inspect", dataset, "--json", stdout=closed) == (0, b"")
    assert run("--help", stdout=closed) == (0, b"")
    assert run("verify", dataset, preexec_fn=lambda: os.close(1)) == (0, b"")
    assert run("verify", dataset / "absent", stdout=closed, stderr=closed)[0] == 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_an_output_that_is_lost_to_a_full_disk_is_an_error(dataset):
    with open("/dev/full", "wb") as full:
        status, said = run("verify", dataset, stdout=full)
    assert (status, said) == (1, b"error: cannot write to standard output: No space left on device.\n")
