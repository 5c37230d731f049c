"""What a probe and a listener say to each other, and how a node controls its own listener."""

from __future__ import annotations

import contextlib
import hashlib
import socket

# A message is longer than two jumbo frames, so that a path which drops full-size packets fails the probe.
MESSAGE_BYTES = 20 * 1024
BACKLOG = 512
CONTROL_SECONDS = 10
REMOTE_STOP_SECONDS = 5


def message(token: str, purpose: str) -> bytes:
    """Return the message for a purpose. Only a holder of the token can make it, and an echo is not the answer."""
    return hashlib.shake_256(f"{purpose}:{token}".encode()).digest(MESSAGE_BYTES)


def control_address(token: str) -> str:
    """Return the address of the control socket. It is abstract, so it leaves no file and no firewall blocks it."""
    return f"\0gpufabric-{message(token, 'control')[:12].hex()}"


def tell_listener(token: str, purpose: str) -> bool:
    """Say `ask` or `stop` to this node's listener. True when it answers, which it does only to `ask`."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(CONTROL_SECONDS)
        try:
            connection.connect(control_address(token))
            connection.sendall(message(token, purpose))
            return bool(connection.recv(1))
        except OSError:
            return False


def stop_remote_listener(address: str, port: int, token: str) -> None:
    """Tell another node's listener to stop. One that is not reached ends by itself."""
    with contextlib.suppress(OSError), socket.create_connection((address, port), REMOTE_STOP_SECONDS) as connection:
        connection.sendall(message(token, "stop"))
        # The listener closes the connection once it has read the whole message.
        connection.recv(1)


def tcp_socket(address: str) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)


def bound_socket(address: str, netdev: str | None) -> socket.socket:
    bound = tcp_socket(address)
    try:
        if netdev:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, netdev.encode())
        bound.bind((address, 0))
    except OSError:
        bound.close()
        raise
    return bound
