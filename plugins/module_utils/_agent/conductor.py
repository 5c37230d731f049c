"""Lead every node's agent through one turn: all servers listen, then all clients start together."""

from __future__ import annotations

import asyncio
import itertools
import resource
import select
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

from .._model.jobs import (
    ANSWER_SECONDS,
    CONNECT_SECONDS,
    LOCK_WAIT_SECONDS,
    PORT,
    UNIQUE_ID,
    Answer,
    Command,
    Endpoint,
    Job,
    JobResult,
    Output,
    Turn,
    filled_in,
    longest_seconds,
)
from .._system.channel import Channel, ChannelError

# `serve` and `lead` start a tool and answer when it is ready. `collect` and `wait` then fetch its output.
Step = Literal["run", "serve", "collect", "lead", "wait", "stop"]
# When one host of a job has failed, the others get this long to fail in their own words.
STRAGGLER_SECONDS = 10
WATCH_SECONDS = 0.5


class AbandonedError(Exception):
    """The controller has hung up, as after Ctrl-C."""


def conduct(agents: Mapping[str, Endpoint], jobs: Sequence[Job], *, keep_text: bool, term: int, reply_to: int) -> Turn:
    """Run one turn of jobs on the agents. A turn without jobs is the last, and ends the agents.

    Each of a run's conductors has a higher `term` than the one before. `reply_to` is the file descriptor that the
    controller reads.
    """
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    hello = {"seconds": longest_seconds(jobs), "last": not jobs, "keep_text": keep_text, "term": term}
    return asyncio.run(_Conductor(agents).conduct(jobs, hello, reply_to))


def _has_hung_up(descriptor: int) -> bool:
    """Return whether the controller has hung up. Without a terminal, sshd sends no signal and only closes the pipes."""
    poller = select.poll()
    poller.register(descriptor, select.POLLERR | select.POLLHUP)
    return bool(poller.poll(0))


class _Conductor:
    def __init__(self, agents: Mapping[str, Endpoint]) -> None:
        self._turn = Turn()
        self._connections = {host: _Connection(host, agent, self._turn) for host, agent in agents.items()}
        self._numbers = itertools.count()

    async def conduct(self, jobs: Sequence[Job], hello: dict[str, Any], reply_to: int) -> Turn:
        turn = asyncio.create_task(self._take_turn(jobs, hello))
        try:
            while not turn.done():
                if jobs and _has_hung_up(reply_to):
                    turn.cancel()
                    raise AbandonedError
                await asyncio.wait([turn], timeout=WATCH_SECONDS)
            return turn.result()
        finally:
            # This ends every tool that still runs.
            for connection in self._connections.values():
                connection.close()

    async def _take_turn(self, jobs: Sequence[Job], hello: dict[str, Any]) -> Turn:
        await self._open_all(hello)
        numbers = [next(self._numbers) for _ in jobs]
        servers = await asyncio.gather(*map(self._serve, jobs, numbers))
        self._turn.results = await asyncio.gather(*map(self._run, jobs, numbers, servers))
        return self._turn

    async def _open_all(self, hello: dict[str, Any]) -> None:
        """Connect to the first host and then to the rest, so that two runs queue for the first.

        If each run locked some hosts, each would wait for the other.
        """
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        connections = [self._connections[host] for host in sorted(self._connections)]
        for group in (connections[:1], connections[1:]):
            lock_seconds = max(0, deadline - time.monotonic())
            await asyncio.gather(*(each.open(hello | {"lock_seconds": lock_seconds}) for each in group))

    async def _serve(self, job: Job, number: int) -> Answer | None:
        if job.server is None or not self._connections[job.client.host].is_open:
            return None
        return await self._ask("serve", number, job.server)

    async def _run(self, job: Job, number: int, served: Answer | None) -> JobResult:
        if job.followers:
            return await self._run_together(job, number)
        if job.server is None:
            return JobResult(_output(await self._ask("run", number, job.client)))
        if served is None or served.port is None:
            return JobResult(server=_output(served))
        client = await self._ask("run", next(self._numbers), filled_in(job.client, PORT, str(served.port)))
        server = await self._ask("collect", number, job.server)
        return JobResult(_output(client), _output(server), served.port)

    async def _run_together(self, job: Job, number: int) -> JobResult:
        started = await self._ask("lead", number, job.client)
        if started is None or started.unique_id is None:
            return JobResult(_output(started), followers=[None] * len(job.followers))

        members = {number: job.client}
        tasks = [asyncio.create_task(self._ask("wait", number, job.client))]
        for follower in job.followers:
            own_number = next(self._numbers)
            members[own_number] = filled_in(follower, UNIQUE_ID, started.unique_id)
            tasks.append(asyncio.create_task(self._ask("run", own_number, members[own_number])))
        for finished in asyncio.as_completed(tasks):
            answer = await finished
            if answer is None or answer.output.code != 0:
                # The others would wait for its ranks until their deadline.
                await asyncio.wait(tasks, timeout=STRAGGLER_SECONDS)
                await asyncio.gather(*(self._ask("stop", *member) for member in members.items()))
                break
        leader, *followers = map(_output, await asyncio.gather(*tasks))
        return JobResult(leader, followers=followers)

    async def _ask(self, step: Step, number: int, command: Command) -> Answer | None:
        return await self._connections[command.host].ask(step, number, command)


def _output(answer: Answer | None) -> Output | None:
    return answer.output if answer else None


class _Connection:
    """The connection to one agent. A host that stops answering is noted in the turn, and holds up nobody."""

    def __init__(self, host: str, agent: Endpoint, turn: Turn) -> None:
        self._host, self._agent, self._turn = host, agent, turn
        self._channel: Channel | None = None
        self._listener: asyncio.Task[None] | None = None
        self._waiting: dict[tuple[str, int], asyncio.Future[Answer | None]] = {}

    @property
    def is_open(self) -> bool:
        return self._channel is not None

    async def open(self, hello: dict[str, Any]) -> None:
        address, port, key = self._agent
        try:
            streams = await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_SECONDS)
            self._channel = channel = Channel(*streams)
            await asyncio.wait_for(channel.greet(key, self._host), CONNECT_SECONDS)
            channel.send(hello)
            welcome = await asyncio.wait_for(channel.receive(), hello["lock_seconds"] + CONNECT_SECONDS)
        except (OSError, ChannelError, asyncio.TimeoutError) as error:
            self._lose(f"its agent at {address} does not answer ({str(error) or 'timed out'})")
            return
        self._listener = asyncio.create_task(self._listen(channel))
        if not welcome["free"]:
            self._turn.taken.append(self._host)
            self.close()

    async def ask(self, step: Step, number: int, command: Command) -> Answer | None:
        """Send one step of a command to the agent, and return its answer, or None if the host is lost."""
        if self._channel is None:
            return None
        self._waiting[step, number] = waiting = asyncio.get_running_loop().create_future()
        self._channel.send({"step": step, "number": number, "command": asdict(command)})
        running_seconds = 0 if step in ("collect", "stop") else command.seconds
        await asyncio.wait([waiting], timeout=running_seconds + ANSWER_SECONDS)
        if not waiting.done():
            self._lose("its agent stopped answering")
        return waiting.result()

    def close(self) -> None:
        if self._listener:
            self._listener.cancel()
        if self._channel:
            self._channel.close()
        self._channel = None

    async def _listen(self, channel: Channel) -> None:
        try:
            while True:
                message = await channel.receive()
                answer = Answer(Output(**message["output"]), message["port"], message["unique_id"])
                self._waiting.pop((message["step"], message["number"])).set_result(answer)
        except ChannelError as error:
            self._lose(str(error))

    def _lose(self, reason: str) -> None:
        self._turn.lost.setdefault(self._host, reason)
        for waiting in self._waiting.values():
            waiting.set_result(None)
        self._waiting.clear()
        self.close()
