"""Several hosts on one machine: each is a network namespace, joined to the others by a bridge.

They are made only within `scripts/offline.sh`, so the machine's own network is never changed, and they end with it.
"""

import socket
import subprocess
from pathlib import Path

GATEWAY = "10.77.0.1"  # the address at which the hosts reach the namespace that made them
_BRIDGE = "pairfold"
# Puts the host's own folder in the place of the cluster's, so that it sees no other host's files.
_ENTER = 'mount --bind "$1" "$2" && cd "$2" && export TMPDIR="$2/tmp" && shift 2 && exec "$@"'


def address(number: int) -> str:
    return f"10.77.0.{10 + number}"


def connect() -> str:
    """Makes the bridge, and gives this namespace's address on it."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("Separate hosts need a network that has only loopback. Run within scripts/offline.sh.")
    _ip(f"link add {_BRIDGE} type bridge", f"address add {GATEWAY}/24 dev {_BRIDGE}", f"link set {_BRIDGE} up")
    return GATEWAY


def add(number: int, own: Path, shared: Path) -> list[str]:
    """Makes a host, and gives the start of a command that runs on it. There, `shared` holds what `own` does here."""
    name = f"{_BRIDGE}-{number}"
    _ip(f"netns add {name}", f"link add {name} type veth peer name eth0 netns {name}")
    _ip(f"link set {name} master {_BRIDGE} up")
    _ip("link set lo up", f"address add {address(number)}/24 dev eth0", "link set eth0 up", within=name)
    with_own_folder = ["unshare", "--mount", "sh", "-c", _ENTER, name, str(own), str(shared)]
    return ["nsenter", f"--net=/run/netns/{name}", *with_own_folder]


def disconnect() -> None:
    """Removes the bridge and its hosts, if they are there."""
    names = [name for _, name in socket.if_nameindex() if name.startswith(_BRIDGE)]
    if names:
        _ip(*(f"link delete {name}" for name in names), *(f"netns delete {name}" for name in names if name != _BRIDGE))


def _ip(*commands: str, within: str | None = None) -> None:
    enter = ["nsenter", f"--net=/run/netns/{within}"] if within else []
    done = subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"Could not set up the hosts' network: {done.stderr}")
