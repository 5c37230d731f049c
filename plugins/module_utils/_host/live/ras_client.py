"""Ask NCCL's RAS for a job's state. Only sockets that listen on this node are dialled."""

from __future__ import annotations

import contextlib
import ctypes
import os
import socket
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ..._model.live import RasAnswer
from ..._model.ranks import RasReport
from ..._parsers.output import MAX_CHARACTERS
from ..._parsers.ras_json import RasJsonReader
from ..._parsers.ras_text import RasTextReader
from .processes import Rank
from .sockets import RAS_PORT, listeners_of

MAX_ENDPOINTS = 16
# All ranks of a host listen on one port, and the kernel may pick one that is stopped.
GREETINGS = 12
GREETING_SECONDS = 1
# How long RAS waits for a silent peer. Its whole answer can take a few times that.
PEER_SECONDS = 5
ANSWER_SECONDS = 40
CLONE_NEWNET = 0x40000000


class Endpoint(NamedTuple):
    address: str
    port: int
    # The network namespace, where it is not ours.
    namespace: Path | None = None


def find_endpoints(proc: Path, ranks: Sequence[Rank]) -> list[Endpoint]:
    """Return the RAS sockets of the ranks that we may read, or else the default one.

    Another user's job may share the node.
    """
    ours = _namespace(proc / "self")
    endpoints = {}
    for rank in ranks:
        theirs = _namespace(rank.folder)
        for address, port, _ in rank.listeners:
            endpoints[theirs, address, port] = Endpoint(
                address, port, None if theirs == ours else rank.folder / "ns/net"
            )
    if not endpoints:
        for address, port, _ in listeners_of(proc / "self"):
            if port == RAS_PORT:
                endpoints[ours, address, port] = Endpoint(address, port)
    return list(endpoints.values())[:MAX_ENDPOINTS]


def ask_ras(endpoints: Sequence[Endpoint]) -> RasAnswer:
    answer = RasAnswer()
    with contextlib.ExitStack() as stack:
        # Each endpoint has a thread of its own, which may move into another namespace.
        asked = [stack.enter_context(ThreadPoolExecutor(1)).submit(_ask, endpoint) for endpoint in endpoints]
        for endpoint, future in zip(endpoints, asked):
            try:
                answer.reports.append(future.result())
            except OSError as error:
                answer.errors.append(f"port {endpoint.port}: {error.strerror or error}")
    return answer


def _ask(endpoint: Endpoint) -> RasReport:
    if endpoint.namespace:
        _enter(endpoint.namespace)
    text = _status(endpoint, wants_json=True)
    if len(text) > MAX_CHARACTERS:
        # The report in text lists only the ranks that differ.
        text = _status(endpoint, wants_json=False)
    reports: list[RasReport] = []
    in_json, in_text = RasJsonReader(reports), RasTextReader(reports)
    in_json.read(text)
    # The last of the report's headings shows that it is whole.
    for line in text.splitlines() if not reports and "\nWarnings\n" in text else ():
        in_text.read(line)
    if not reports:
        raise OSError("its answer is cut off, or in a form that we do not know")
    return reports[-1]


def _status(endpoint: Endpoint, *, wants_json: bool) -> str:
    with _greeted(endpoint) as connection:
        # Before 2.28.7 the format is refused, and the report comes in text.
        commands = [f"TIMEOUT {PEER_SECONDS}", *(["SET FORMAT json"] if wants_json else []), "VERBOSE STATUS"]
        connection.sendall("".join(f"{command}\n" for command in commands).encode())
        deadline = time.monotonic() + ANSWER_SECONDS
        received = bytearray()
        while len(received) <= MAX_CHARACTERS:
            connection.settimeout(max(deadline - time.monotonic(), 0.001))
            block = connection.recv(2**20)
            if not block:
                break
            received += block
        return received.decode(errors="replace")


def _greeted(endpoint: Endpoint) -> socket.socket:
    for _ in range(GREETINGS):
        with contextlib.ExitStack() as stack, contextlib.suppress(socket.timeout):
            address = (endpoint.address, endpoint.port)
            connection = stack.enter_context(socket.create_connection(address, GREETING_SECONDS))
            connection.sendall(b"CLIENT PROTOCOL 2\n")
            if not connection.recv(100).startswith(b"SERVER PROTOCOL"):
                raise OSError("what listens there is not NCCL's RAS")
            stack.pop_all()
            return connection
    raise OSError("no rank of this host answers")


def _enter(namespace: Path) -> None:
    """Move the calling thread, and no other, into a network namespace. Python has no os.setns before 3.12."""
    with namespace.open("rb") as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWNET):
            raise OSError("the job has a network of its own, so ask from inside its container, or as root")


def _namespace(process: Path) -> str | None:
    try:
        return os.readlink(process / "ns/net")
    except OSError:
        return None
