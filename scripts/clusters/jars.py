"""Builds an engine's class path once, in the user's cache: the jars named by its POM, and our launchers."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

LAUNCHERS = {
    "flink": ["JobServer.java", "OnLoopback.java", "OwnPool.java"],
    "spark": ["JobServer.java", "OnLoopback.java"],
}
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pairfold" / name


def fetch(engine: str) -> Path:
    """Returns the folder of jars. It is named after its sources, so a change to them builds it anew."""
    pom = f"{engine}.pom.xml"
    sources = [Path(__file__).with_name(name) for name in (pom, *LAUNCHERS[engine])]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    folder = cache_folder(engine) / f"jars-{digest[:12]}"
    if folder.is_dir():
        return folder
    print(f"Fetching {engine.title()} and Beam's job server into {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        # Maven writes beside its POM, which must not be in the checkout.
        for source in sources:
            shutil.copy(source, scratch)
        copy = [COPY_DEPENDENCIES, "-DincludeScope=runtime", "-DoutputDirectory=jars"]
        _run(scratch, "mvn", "-B", "-q", "-f", pom, *copy)
        _run(scratch, "javac", "-proc:none", "-cp", "jars/*", "-d", "classes", *LAUNCHERS[engine])
        _run(scratch, "jar", "cf", "jars/launchers.jar", "-C", "classes", ".")
        if not folder.is_dir():
            Path(scratch, "jars").rename(folder)
    return folder


def _run(folder: str, *command: str) -> None:
    if not shutil.which(command[0]):
        raise RuntimeError(f"`{command[0]}` is not on PATH. On Debian: apt install maven openjdk-17-jdk-headless")
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"`{' '.join(command)}` failed:\n{result.stdout}{result.stderr}")
