"""A process that answers peers' probes on ephemeral ports, as a rank of NCCL would.

On a signed order it dials its own peers too. It outlives the task that starts it, so no task waits for another host
and any number of forks will do.
"""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import os
import secrets
import socket
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from .._model.survey import Listener, Probe
from .._system.channel import Channel, ChannelError
from .._system.process import detach
from .handshake import BACKLOG, MESSAGE_BYTES, bound_socket, control_address, message
from .prober import probe_peers

CONVERSATION_SECONDS = 30


def start_listener(addresses: Iterable[str], rails: Mapping[str, str], lifetime_seconds: float) -> Listener:
    """Listen on each address, and on each rail's address through its netdev alone."""
    listener = Listener(token=secrets.token_hex(16), ports={}, rail_ports={}, key=secrets.token_hex(32))
    control = socket.socket(socket.AF_UNIX)
    control.bind(control_address(listener.token))
    control.listen()
    sockets = [control]
    wanted: list[tuple[str, str | None]] = [(address, None) for address in addresses]
    for address, netdev in [*wanted, *rails.items()]:
        try:
            sockets.append(bound_socket(address, netdev))
        except OSError as error:
            listener.errors[address] = str(error.strerror)
            continue
        sockets[-1].listen(BACKLOG)
        (listener.rail_ports if netdev else listener.ports)[address] = sockets[-1].getsockname()[1]
    if os.fork() == 0:
        try:
            detach()
            asyncio.run(_serve(sockets, listener, lifetime_seconds))
        finally:
            os._exit(0)
    for each in sockets:
        each.close()
    return listener


async def _serve(sockets: list[socket.socket], listener: Listener, lifetime_seconds: float) -> None:
    ask, answer, order, stop = (message(listener.token, purpose) for purpose in ("ask", "answer", "order", "stop"))
    stopped = asyncio.Event()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, ChannelError, asyncio.TimeoutError):
            heard = await asyncio.wait_for(reader.readexactly(MESSAGE_BYTES), CONVERSATION_SECONDS)
            if hmac.compare_digest(heard, stop):
                stopped.set()
            elif hmac.compare_digest(heard, ask):
                writer.write(answer)
                await asyncio.wait_for(writer.drain(), CONVERSATION_SECONDS)
            elif hmac.compare_digest(heard, order):
                await _follow_order(Channel(reader, writer), listener)

    for each in sockets:
        await asyncio.start_server(converse, sock=each, backlog=BACKLOG)
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(stopped.wait(), lifetime_seconds)


async def _follow_order(channel: Channel, listener: Listener) -> None:
    await asyncio.wait_for(channel.greet(listener.key, listener.token), CONVERSATION_SECONDS)
    order = await asyncio.wait_for(channel.receive(), CONVERSATION_SECONDS)
    probes = [Probe(**probe) for probe in order["probes"]]
    results = await asyncio.to_thread(probe_peers, probes, order["timeout_seconds"])
    channel.send({"probed": [asdict(result) for result in results]})
