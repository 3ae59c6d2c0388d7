"""An audit hook that blocks and records whatever Python's sockets would send beyond loopback.

It is loaded into every Python process of a test run, whichever environment that runs in, so it uses the standard
library alone. Sockets that native code opens (gRPC, TensorFlow, Arrow, Java) raise no audit event and are not seen.
"""

import ipaddress
import json
import os
import socket
import sys
import traceback

# The file that gets a JSON line for each blocked attempt. The guard is off while this is unset.
LOG_VARIABLE = "PAIRFOLD_LOOPBACK_LOG"

_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
_EVENTS = frozenset(_SENDS + _LOOK_UPS)
_installed = False


class BeyondLoopbackError(RuntimeError):
    """Not an OSError, which clients would take for a passing fault and retry for minutes."""


def is_loopback(host: str) -> bool:
    if host.lower() in ("localhost", "localhost."):
        return True
    address = _as_address(host)
    return address is not None and address.is_loopback


def outside_target(event: str, arguments: tuple) -> str | None:
    """The host beyond loopback that an audit event is about to reach or look up, if there is one."""
    if event in _SENDS:
        sock, address = arguments
        if address is None or sock.family not in (socket.AF_INET, socket.AF_INET6):
            return None
        host = address[0]
    elif event in _LOOK_UPS:
        host = arguments[0][0] if event == "socket.getnameinfo" else arguments[0]
    else:
        return None
    host = host.decode(errors="replace") if isinstance(host, bytes | bytearray) else host
    if not host or is_loopback(host):
        return None
    address = _as_address(host)
    # The wildcard address stands for this machine, and servers look it up in order to bind.
    return None if address is not None and address.is_unspecified else host


def check(event: str, arguments: tuple) -> None:
    if event not in _EVENTS or not (log := os.environ.get(LOG_VARIABLE)):
        return
    if (host := outside_target(event, arguments)) is None:
        return
    attempt = {"event": event, "host": host, "argv": sys.argv, "stack": "".join(traceback.format_stack(limit=15)[:-1])}
    # One unbuffered append, so that the lines of different processes do not mix.
    with open(log, "ab", buffering=0) as file:
        file.write(json.dumps(attempt).encode() + b"\n")
    raise BeyondLoopbackError(f"Tests stay on loopback: blocked {event} for {host}")


def install() -> None:
    global _installed
    if _installed:
        return
    _installed = True
    sys.addaudithook(check)
    # Given a host name, these methods resolve it before they raise their event, which is too late for the look-up.
    for name in ("connect", "connect_ex", "sendto"):
        setattr(socket.socket, name, _checked_first(name))


def _checked_first(name: str):
    method = getattr(socket.socket, name)
    event = "socket.sendto" if name == "sendto" else "socket.connect"

    def checked(sock, *arguments):
        if arguments and isinstance(arguments[-1], tuple):
            check(event, (sock, arguments[-1]))
        return method(sock, *arguments)

    return checked


def _as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
