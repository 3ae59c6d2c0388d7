"""Runs a server in a new network namespace, and passes it the connections of a socket that was opened outside.

    python relay.py DESCRIPTOR COMMAND...

The server must listen on that socket's port. This prints a line once it does, and ends when the server ends or standard
input closes. It runs as a script, with the standard library alone.
"""

import contextlib
import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable

_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1  # SIOCSIFFLAGS and IFF_UP, of netdevice(7)


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def _serve(listener: socket.socket) -> None:
    while True:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(listener.getsockname()):
            break
        time.sleep(0.02)
    print("ready", flush=True)
    while True:
        ends = listener.accept()[0], socket.create_connection(listener.getsockname())
        for source, sink in (ends, ends[::-1]):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_copy, args=(source, sink), daemon=True).start()


def main(descriptor: str, *command: str) -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    server, ended = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr), threading.Event()
    threading.Thread(target=_serve, args=(socket.socket(fileno=int(descriptor)),), daemon=True).start()

    def end_after(wait: Callable[[], object]) -> None:
        wait()
        ended.set()

    for wait in (server.wait, lambda: os.read(0, 1)):
        threading.Thread(target=end_after, args=(wait,), daemon=True).start()
    ended.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
