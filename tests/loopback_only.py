"""Runs a server that listens on every interface where only this machine's loopback can reach it.

The server lives in a network namespace of its own. A socket stays in the namespace that made it, so each
side hands the other its listeners, and whoever holds one relays it to the same port on their own loopback.
"""

import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

LOOPBACK = "127.0.0.1"


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 20):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _join(caller, port):
    with caller, suppress(OSError), socket.create_connection((LOOPBACK, port)) as callee:
        for end in caller, callee:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=_copy, args=(callee, caller), daemon=True)
        back.start()
        _copy(caller, callee)
        back.join()


def _relay(listener):
    port = listener.getsockname()[1]
    with listener, suppress(OSError):
        while True:
            threading.Thread(target=_join, args=(listener.accept()[0], port), daemon=True).start()


def _swap_listeners(channel, ports):
    """Gives away listeners on `ports`, and relays those that the other side gives."""
    ours = [socket.create_server((LOOPBACK, port)) for port in ports]
    socket.send_fds(channel, [b"."], [listener.fileno() for listener in ours])
    theirs = [socket.socket(fileno=descriptor) for descriptor in socket.recv_fds(channel, 1, 16)[1]]
    for listener in ours:
        listener.close()
    for listener in theirs:
        threading.Thread(target=_relay, args=(listener,), daemon=True).start()
    return theirs


@contextmanager
def isolated(command, *, serves, calls=(), **popen_options):
    """Runs `command`, which listens on the ports `serves` and may call our loopback on the ports `calls`.

    Yields the command prefix that runs a client inside the namespace, where no relay slows it down.
    """
    channel, far_end = socket.socketpair()
    inside = [sys.executable, "-IS", __file__, str(far_end.fileno()), " ".join(map(str, calls)), *map(str, command)]
    with far_end:
        process = subprocess.Popen(
            ["unshare", "--map-root-user", "--net", *inside], pass_fds=[far_end.fileno()], **popen_options
        )
    with process, channel:
        listeners = _swap_listeners(channel, serves)
        try:
            yield ["nsenter", f"--target={process.pid}", "--user", "--net", "--preserve-credentials"]
        finally:
            for listener in listeners:
                listener.shutdown(socket.SHUT_RDWR)


def _run_inside(descriptor, calls, *command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True, env={"PATH": f"{os.environ['PATH']}:/usr/sbin"})
    channel = socket.socket(fileno=int(descriptor))
    _swap_listeners(channel, [int(port) for port in calls.split()])
    with subprocess.Popen(command) as server:
        try:
            channel.recv(1)  # Returns when the test is done, or dead.
        finally:
            server.kill()


if __name__ == "__main__":
    _run_inside(*sys.argv[1:])
