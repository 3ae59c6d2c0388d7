"""Running the blocks of the manual that need PyTorch or Hugging Face's libraries."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.shared import ROOT


def blocks(page, language):
    return re.findall(rf"^```{language} frameworks\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def shell(script, folder):
    """Runs it as a reader would, in a folder that has the bundled examples, and gives what it printed."""
    if not (folder / "examples").exists():
        (folder / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
