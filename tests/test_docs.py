"""Every `sh` and `python` block of the manual runs, page by page, beside the samples and a built out/sample."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from beam_pipeline.cli.main import main
from tests.support.recipes import RECIPES
from tests.support.running import SAMPLE, pairfold
from tests.support.shared import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PLAIN_COMMAND = re.compile(r"^pairfold ([^|&<>$\n]*)$", re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    pairfold("pairs", *SAMPLE, "--output", folder)
    return folder


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "(?:sh|python)")], ids=lambda each: each.name)
def test_the_blocks_run(page, sample, tmp_path, monkeypatch):
    """The README runs as a user would run it. The other pages' Python and plain commands run in this process."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(sample, tmp_path / "out/sample", symlinks=True)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    shell, python = ("\n".join(blocks(page, language)) for language in ("sh", "python"))
    monkeypatch.chdir(tmp_path)

    def run(*command):
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]

    if page.name == "README.md":
        run("bash", "-euo", "pipefail", "-c", shell)
        run(sys.executable, "-c", python)
        return
    for at, lines in enumerate(PLAIN_COMMAND.split(shell.replace("\\\n", ""))):
        if at % 2:
            pairfold(*shlex.split(lines, comments=True))
        elif lines.strip():
            run("bash", "-euo", "pipefail", "-c", lines)
    exec(compile(python, page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda each: each.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


COMMANDS = [
    "pairs",
    "items",
    *RECIPES,
    "plan",
    "verify",
    "inspect",
    "report",
    "score",
    "diff",
    "export",
    "copy",
    "commit",
]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_each_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit) as stop:
        main([*command.split(), "--help"])
    assert stop.value.code == 0
    assert re.search(rf"examples?:\n +pairfold {command}", capsys.readouterr().out)
