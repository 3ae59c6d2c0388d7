"""The loopback guard. Outside addresses appear only in audit events raised by hand, so a broken guard sends nothing."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import loopback
from tests.support.loopback import loopback_guard

IPV4 = SimpleNamespace(family=socket.AF_INET)
IPV6 = SimpleNamespace(family=socket.AF_INET6)
SWALLOWED = """
import sys
try:
    sys.audit("socket.getaddrinfo", "example.invalid", 443, 0, 0, 0)
except Exception:
    pass
"""


@pytest.fixture
def attempts(tmp_path, monkeypatch):
    """A log of this test's own, so that what it provokes does not fail it."""
    log = loopback.Attempts(tmp_path / "attempts.jsonl")
    monkeypatch.setenv(loopback_guard.LOG_VARIABLE, str(log.path))
    return log


@pytest.mark.parametrize(
    ("event", "arguments", "host"),
    [
        ("socket.connect", (IPV4, ("192.0.2.1", 80)), "192.0.2.1"),
        ("socket.connect", (IPV6, ("2001:db8::1", 80, 0, 0)), "2001:db8::1"),
        ("socket.connect", (IPV6, ("::ffff:192.0.2.1", 80, 0, 0)), "::ffff:192.0.2.1"),
        ("socket.sendto", (IPV4, ("192.0.2.1", 53)), "192.0.2.1"),
        ("socket.sendmsg", (IPV4, ("192.0.2.1", 53)), "192.0.2.1"),
        ("socket.getaddrinfo", (b"example.invalid", 443, 0, 0, 0), "example.invalid"),
        ("socket.gethostbyname", ("localhost.example.invalid",), "localhost.example.invalid"),
        ("socket.gethostbyaddr", ("192.0.2.1",), "192.0.2.1"),
        ("socket.getnameinfo", (("192.0.2.1", 80),), "192.0.2.1"),
    ],
)
def test_outside_is_blocked_and_recorded(attempts, event, arguments, host):
    with pytest.raises(loopback_guard.BeyondLoopbackError):
        sys.audit(event, *arguments)
    assert [(attempt["event"], attempt["host"]) for attempt in attempts.take()] == [(event, host)]


@pytest.mark.parametrize(
    ("event", "arguments"),
    [
        ("socket.connect", (IPV4, ("127.0.0.1", 80))),
        ("socket.connect", (IPV6, ("::1", 80, 0, 0))),
        ("socket.connect", (IPV6, ("::ffff:127.0.0.1", 80, 0, 0))),
        ("socket.connect", (SimpleNamespace(family=socket.AF_UNIX), "some.sock")),
        ("socket.sendmsg", (IPV4, None)),
        ("socket.getaddrinfo", ("localhost", 80, 0, 0, 0)),
        ("socket.getaddrinfo", (None, 80, 0, 0, 0)),
    ],
)
def test_loopback_passes(attempts, event, arguments):
    sys.audit(event, *arguments)
    assert attempts.take() == []


def test_a_real_connection_goes_through_the_guard(attempts, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
        monkeypatch.setattr(loopback_guard, "is_loopback", lambda host: False)
        with socket.socket() as client, pytest.raises(loopback_guard.BeyondLoopbackError):
            client.connect(("localhost", server.getsockname()[1]))
    assert [attempt["host"] for attempt in attempts.take()] == ["localhost"]


def test_a_child_is_guarded_unless_the_package_index_is_allowed(attempts):
    with loopback.package_index_allowed():
        subprocess.run([sys.executable, "-c", SWALLOWED], check=True)
    assert attempts.take() == []
    subprocess.run([sys.executable, "-c", SWALLOWED], check=True)
    assert [attempt["host"] for attempt in attempts.take()] == ["example.invalid"]


@pytest.mark.parametrize("body", [f"def test_it(): exec({SWALLOWED!r})", f"{SWALLOWED}\ndef test_it(): pass"])
def test_a_swallowed_attempt_fails_the_suite(tmp_path, monkeypatch, body):
    (tmp_path / "test_it.py").write_text(body)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).resolve().parents[1]), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.loopback"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == pytest.ExitCode.TESTS_FAILED
    assert "Blocked beyond loopback: socket.getaddrinfo for example.invalid" in result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_listeners_of_descendants_are_found():
    program = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); input()"
    with subprocess.Popen([sys.executable, "-uc", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        port = int(child.stdout.readline())
        listeners = loopback.listening_sockets(os.getpid())
        child.communicate(b"\n")
    assert loopback.Listener(child.pid, "127.0.0.1", port) in listeners


@pytest.mark.parametrize(("host", "expected"), [("127.0.0.1", True), ("::1", True), ("0.0.0.0", False), ("::", False)])
def test_listening_on_every_interface_is_not_loopback(host, expected):
    assert loopback.Listener(1, host, 80).is_loopback is expected
