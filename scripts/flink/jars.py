"""Builds the class path once, in the user's cache: the jars named by pom.xml, and our launchers."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

LAUNCHERS = ["JobServer.java", "OnLoopback.java", "OwnPool.java"]
SOURCES = [Path(__file__).with_name(name) for name in ("pom.xml", *LAUNCHERS)]
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pairfold" / "flink"


def fetch() -> Path:
    """Returns the folder of jars. It is named after its sources, so a change to them builds it anew."""
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in SOURCES)).hexdigest()
    folder = cache_folder() / f"jars-{digest[:12]}"
    if folder.is_dir():
        return folder
    print(f"Fetching Flink and Beam's job server into {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        # Maven writes beside its POM, which must not be in the checkout.
        for source in SOURCES:
            shutil.copy(source, scratch)
        _run(scratch, "mvn", "-B", "-q", COPY_DEPENDENCIES, "-DincludeScope=runtime", "-DoutputDirectory=jars")
        _run(scratch, "javac", "-proc:none", "-cp", "jars/*", "-d", "classes", *LAUNCHERS)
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
