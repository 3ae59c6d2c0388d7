"""The ways in: run_local.sh and its lock file, a wheel, a git URL, and Linux on ARM."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
import setuptools
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import beam_pipeline
from tests.support.loopback import package_index_allowed
from tests.support.running import SAMPLE
from tests.support.shared import ROOT


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """What a package is built from, apart from the checkout."""
    folder = tmp_path / "source"
    shutil.copytree(ROOT / "beam_pipeline", folder / "beam_pipeline", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_outside_the_checkout_it_builds_the_sample(source, tmp_path, way):
    """The new environment borrows the dependencies, but none of the .pth files that lead to the checkout."""
    home = tmp_path / "a new env"
    venv.create(home)
    python = home / "bin/python"
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    with package_index_allowed():
        if way == "wheel":
            run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source)
            target = next(tmp_path.glob("dist/*.whl"))
        else:
            identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
            for step in (["init"], ["add", "."], [*identity, "commit", "-m", "source"]):
                run("git", *step, cwd=source)
            target = f"git+{source.as_uri()}"
        run(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", target, cwd=tmp_path)
    shutil.rmtree(source)
    assert run(python, "-c", "import beam_pipeline; print(beam_pipeline.__file__)", cwd=tmp_path).startswith(str(home))
    command = home / "bin/pairfold"
    assert run(command, "--version", cwd=tmp_path) == f"pairfold {beam_pipeline.__version__}\n"
    assert "Wrote 1,500 records" in run(command, "pairs", *SAMPLE, "--workers", 2, "--output", "out", cwd=tmp_path)
    if way == "wheel":  # the page's template is package data
        run(command, "report", "out", "--output", "page.html", cwd=tmp_path)
        assert "1,500" in (tmp_path / "page.html").read_text()


def test_run_local_builds_the_sample_and_passes_arguments_on(tmp_path):
    if not (ROOT / ".venv/.installed-test").exists():
        pytest.skip("this environment was not made by ./run_local.sh test, and making that one takes minutes")
    assert 'pf.load("out/sample"' in run(ROOT / "run_local.sh", cwd=tmp_path)
    assert run(ROOT / "run_local.sh", "verify", ROOT / "out/sample", cwd=tmp_path).startswith("ok: 1,500 records")


def test_an_unsupported_python_gets_a_message(tmp_path):
    (tmp_path / "scripts").mkdir()
    for name in ("run_local.sh", "scripts/setup_venv.sh"):
        shutil.copy(ROOT / name, tmp_path / name)
    old = tmp_path / "python3.9"
    old.write_text('#!/bin/sh\n[ "$1" = --version ] && echo Python 3.9.18\n')
    old.chmod(0o755)
    done = subprocess.run(
        [tmp_path / "run_local.sh"], env={**os.environ, "PYTHON": str(old)}, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "needs Python 3.11, 3.12 or 3.13" in done.stderr and "Python 3.9.18" in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.fixture
def declared(monkeypatch):
    """The requirements of setup.py by extra, and under "" those that are always needed."""
    found = {}
    monkeypatch.setattr(setuptools, "setup", found.update)
    runpy.run_path(str(ROOT / "setup.py"))
    lists = {"": found["install_requires"], **found["extras_require"]}
    return {extra: [Requirement(each) for each in wanted] for extra, wanted in lists.items()}


def pins(lock):
    return [Requirement(line) for line in (ROOT / lock).read_text().splitlines() if not line.startswith("#")]


@pytest.mark.parametrize("lock", ["requirements.lock", "tests/frameworks/requirements.lock"])
def test_the_lock_covers_setup_py_and_names_no_host(declared, lock):
    assert not re.search(r"://|^-| @ ", (ROOT / lock).read_text(), re.MULTILINE)
    versions = {}
    for pin in pins(lock):
        [exact] = pin.specifier
        assert exact.operator == "=="
        versions.setdefault(canonicalize_name(pin.name), []).append(exact.version)
    extras = ["", "frameworks"] if "frameworks" in lock else declared.keys() - {"frameworks"}
    for wanted in (each for extra in extras for each in declared[extra]):
        locked = versions.get(canonicalize_name(wanted.name))
        assert locked and all(each in wanted.specifier for each in locked), f"{wanted}: run scripts/lock.sh"


def test_linux_on_arm_builds_and_loads_without_tfx_bsl_and_report_says_what_it_lacks(declared, tmp_path):
    """It hides every library that the lock leaves out there. Nothing runs on ARM itself."""

    def absent(requirements, machine):
        platform = {"sys_platform": "linux", "platform_machine": machine, "extra": ""}
        return {each.name for each in requirements if each.marker and not each.marker.evaluate(platform)}

    assert absent(declared[""], "aarch64") - absent(declared[""], "x86_64") == {"tfx-bsl"}
    lock = pins("requirements.lock")
    hidden = [name.replace("-", "_") for name in absent(lock, "aarch64") - absent(lock, "x86_64")]
    code = f"""import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *more: None if name in {hidden!r} else find(name, *more)
import beam_pipeline as pf
from beam_pipeline.cli.main import main
assert main(["pairs", *sys.argv[1:], "--output", "out"]) == main(["inspect", "out"]) == 0
print("loaded", sum(len(batch["title_1"]) for batch in pf.batches("out", 0, "all", batch_size=99, text=True)))
sys.stderr = sys.stdout
assert main(["report", "out"]) == 2"""
    said = run(sys.executable, "-c", code, *SAMPLE, cwd=tmp_path)
    assert "tfx_bsl" in hidden and "loaded 1500" in said
    assert re.search("error: .*tfx-bsl.*ARM", said)
