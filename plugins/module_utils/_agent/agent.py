"""A process that runs benchmarks on its node when the run's conductor says so.

It outlives the task that starts it, so all hosts work at once with any number of forks. When the conductor's
connection ends, so does every tool, and the agent itself ends when nobody calls.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import socket
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from .._model.command_lines import CommandLines
from .._model.jobs import TAKEOVER_SECONDS
from .._probe.handshake import BACKLOG, bound_socket
from .._system.channel import Channel, ChannelError
from .._system.process import detach
from .node_lock import NodeLock
from .orders import Orders
from .scratch import holding

GREETING_SECONDS = 10
# A run that is killed lets go of the node soon.
LOCK_LINGER_SECONDS = 15


def start_agent(
    *, host: str, address: str, key: str, lines: CommandLines, wait_seconds: float, scratch: str | None
) -> int:
    """Start the agent in the background, and return its TCP port. The folder `scratch` is removed when it ends."""
    with bound_socket(address, None) as listener:
        listener.listen(BACKLOG)
        if os.fork() == 0:
            try:
                detach()
                # The end of a Slurm step must still end the tools, and remove their folder.
                signal.signal(signal.SIGTERM, lambda *_: sys.exit())
                with holding(scratch) if scratch else contextlib.nullcontext():
                    asyncio.run(Agent(host, key, Orders(lines)).serve(listener, wait_seconds + TAKEOVER_SECONDS))
            finally:
                os._exit(0)
        return int(listener.getsockname()[1])


class Agent:
    def __init__(self, host: str, key: str, orders: Orders) -> None:
        self._host, self._key, self._orders = host, key, orders
        self._session: asyncio.Task[Any] | None = None
        self._lock = NodeLock()
        self._ends_at = self._unlocks_at = 0.0
        self._term = 0

    async def serve(self, listener: socket.socket, wait_seconds: float) -> None:
        self._ends_at = time.monotonic() + wait_seconds
        server = await asyncio.start_server(self._admit, sock=listener, backlog=BACKLOG)
        while self._session or time.monotonic() < self._ends_at:
            if not self._session and time.monotonic() > self._unlocks_at:
                self._lock.release()
            await asyncio.sleep(0.1)
        self._lock.release()
        server.close()

    async def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        channel = Channel(reader, writer)
        with contextlib.closing(channel), contextlib.suppress(ChannelError, asyncio.TimeoutError):
            await asyncio.wait_for(channel.greet(self._key, self._host), GREETING_SECONDS)
            hello = await asyncio.wait_for(channel.receive(), GREETING_SECONDS)
            # A new conductor takes over from one that was lost, which must not take over again if it wakes.
            if hello["term"] < self._term:
                return
            self._term = hello["term"]
            while self._session:
                self._session.cancel()
                await asyncio.wait([self._session])
            self._session = asyncio.create_task(self._hold_session(channel, hello))
            await asyncio.wait([self._session])

    async def _hold_session(self, channel: Channel, hello: Mapping[str, Any]) -> None:
        answers: list[asyncio.Task[None]] = []
        self._orders.keep_text = hello["keep_text"]

        async def listen() -> None:
            while True:
                order = await channel.receive()
                answers.append(asyncio.create_task(self._answer(channel, order)))

        try:
            channel.send({"free": hello["last"] or await self._lock.take(hello["lock_seconds"])})
            with contextlib.suppress(ChannelError, asyncio.TimeoutError):
                await asyncio.wait_for(listen(), hello["seconds"])
        finally:
            for answer in answers:
                answer.cancel()
            try:
                await asyncio.gather(*answers, self._orders.end_all(), return_exceptions=True)
            finally:
                self._session = None
                self._ends_at = 0 if hello["last"] else time.monotonic() + self._orders.idle_seconds
                self._unlocks_at = time.monotonic() + LOCK_LINGER_SECONDS

    async def _answer(self, channel: Channel, order: Mapping[str, Any]) -> None:
        answer = await self._orders.carry_out(order)
        channel.send({"step": order["step"], "number": order["number"], **asdict(answer)})
