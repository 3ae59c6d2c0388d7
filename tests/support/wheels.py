"""The wheels that a Dataflow worker would install, fetched ahead so that the test of it needs no network.

python -m tests.support.wheels
"""

import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from beam_pipeline.runners import package

BEAM = f"apache-beam[gcp]=={importlib.metadata.version('apache-beam')}"
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pairfold" / "wheels"


def with_dependencies(requirements):
    """At the versions that are installed here, which spares pip minutes of searching."""
    seen, left = set(), [Requirement(each) for each in requirements]
    while left:
        wanted = left.pop()
        for extra in ("", *wanted.extras):
            if (key := (canonicalize_name(wanted.name), extra)) not in seen:
                seen.add(key)
                declared = map(Requirement, importlib.metadata.requires(wanted.name) or ())
                left += [each for each in declared if not each.marker or each.marker.evaluate({"extra": extra})]
    return sorted({f"{name}=={importlib.metadata.version(name)}" for name, _ in seen})


if __name__ == "__main__":
    pins, stamp = with_dependencies([BEAM, *package.requirements()]), FOLDER / "fetched.txt"
    if not stamp.exists() or stamp.read_text().split() != pins:
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*pip, "--wheel-dir", FOLDER, *pins], check=True)
        stamp.write_text("\n".join(pins))
