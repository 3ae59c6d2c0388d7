"""The wheels that a Dataflow worker would install, fetched ahead so that the test of it needs no network.

python -m tests.support.wheels
"""

import importlib.metadata
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from beam_pipeline.runners import package

BEAM = f"apache-beam[gcp]=={importlib.metadata.version('apache-beam')}"
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pairfold" / "wheels"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--wheel-dir", FOLDER]
        subprocess.run([*pip, BEAM], check=True)
        subprocess.run([*pip, BEAM, package.write_wheel(scratch)], check=True)
