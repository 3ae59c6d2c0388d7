"""A pytest plugin that keeps the suite on loopback: `pytest_plugins = ["tests.support.loopback"]`.

A connection, datagram or name look-up that would leave loopback is blocked, here and in Python child processes, and
fails the test that was running even if a library swallowed the exception. A child that is given its own environment
needs PYTHONPATH and `loopback_guard.LOG_VARIABLE` passed on. See `site/loopback_guard.py` for what cannot be seen.
"""

import contextlib
import ipaddress
import json
import os
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

SITE = Path(__file__).resolve().with_name("site")
sys.path.append(str(SITE))

import loopback_guard  # noqa: E402  (under the name that children know it by, so that there is one hook)

# Nothing listens on the discard port: a client that was given no stand-in is refused at once.
_NOWHERE = "http://127.0.0.1:9"
# With no credentials Beam retries for half a minute. A token that does not expire is never refreshed.
_GOOGLE_CREDENTIALS = {
    "type": "authorized_user",
    "client_id": "testing",
    "client_secret": "testing",
    "refresh_token": "testing",
    "token": "testing",
    "expiry": "2999-01-01T00:00:00Z",
}


def cloud_environment(folder: Path) -> dict[str, str]:
    """Variables that keep cloud clients off metadata addresses, and off the developer's own accounts."""
    credentials = folder / "google-credentials.json"
    credentials.write_text(json.dumps(_GOOGLE_CREDENTIALS))
    return {
        "NO_GCE_CHECK": "true",
        "GOOGLE_APPLICATION_CREDENTIALS": str(credentials),
        "GOOGLE_CLOUD_PROJECT": "testing",
        "STORAGE_EMULATOR_HOST": _NOWHERE,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": _NOWHERE,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


@contextlib.contextmanager
def guard_lifted() -> Iterator[None]:
    """Here and in the children started meanwhile. It is for `pip install`, and for a network that has no way out."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(loopback_guard.LOG_VARIABLE, raising=False)
        yield


package_index_allowed = guard_lifted


class Attempts:
    """The guard's log."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen = 0
        path.touch()

    def take(self) -> list[dict]:
        """The attempts blocked since the last call."""
        lines = self.path.read_bytes().split(b"\n")[self._seen : -1]
        self._seen += len(lines)
        return [json.loads(line) for line in lines]


_ATTEMPTS = pytest.StashKey[Attempts]()


def pytest_configure(config: pytest.Config) -> None:
    scratch = tempfile.TemporaryDirectory(prefix="pairfold-loopback-")
    patch = pytest.MonkeyPatch()
    config.add_cleanup(scratch.cleanup)
    config.add_cleanup(patch.undo)
    attempts = config.stash[_ATTEMPTS] = Attempts(Path(scratch.name, "attempts.jsonl"))
    for name, value in cloud_environment(Path(scratch.name)).items():
        patch.setenv(name, value)
    for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        patch.delenv(name, raising=False)
    for name in ("no_proxy", "NO_PROXY"):
        patch.setenv(name, "127.0.0.1,localhost", prepend=",")
    patch.setenv("PYTHONPATH", str(SITE), prepend=os.pathsep)
    patch.setenv(loopback_guard.LOG_VARIABLE, str(attempts.path))
    loopback_guard.install()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item):
    report = yield
    if blocked := item.config.stash[_ATTEMPTS].take():
        if report.failed:
            report.sections.append(("beyond loopback", _describe(blocked)))
        else:
            report.outcome, report.longrepr = "failed", _describe(blocked)
            # An expected failure would not count against the run.
            vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    if blocked := session.config.stash[_ATTEMPTS].take():
        print(f"\n{_describe(blocked)}", file=sys.stderr)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _describe(blocked: list[dict]) -> str:
    first = blocked[0]
    targets = ", ".join(sorted({f"{attempt['event']} for {attempt['host']}" for attempt in blocked}))
    return f"Blocked beyond loopback: {targets}\nThe first was in {first['argv']}:\n{first['stack']}"


class Listener(NamedTuple):
    pid: int
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        return loopback_guard.is_loopback(self.host)


def process_tree(pid: int) -> list[int]:
    """`pid` and its living descendants. Linux only."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    tree = [pid]
    for member in tree:
        tree.extend(children.get(member, []))
    return tree


def listening_sockets(pid: int) -> list[Listener]:
    """The TCP sockets on which `pid` or a descendant listens right now, those of native code too. Linux only."""
    owners = {}
    for member in process_tree(pid):
        with contextlib.suppress(OSError):
            for descriptor in Path(f"/proc/{member}/fd").iterdir():
                with contextlib.suppress(OSError):
                    owners.setdefault(os.readlink(descriptor), member)
    listeners = []
    for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")):
        for line in table.read_text().splitlines()[1:] if table.exists() else []:
            _, local, _, state, *_, inode = line.split()[:10]
            if state == "0A" and (owner := owners.get(f"socket:[{inode}]")):
                host, port = local.split(":")
                # The kernel prints an address as 32-bit words in the machine's byte order.
                packed = b"".join(struct.pack("=I", int(host[i : i + 8], 16)) for i in range(0, len(host), 8))
                listeners.append(Listener(owner, str(ipaddress.ip_address(packed)), int(port, 16)))
    return sorted(listeners)
