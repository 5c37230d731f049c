"""A program for the controller, which holds one `srun` for each node and passes Ansible's commands to it.

Slurm ends a step's processes with the step, so the agents need a step that lasts for the whole run. Each node has its
own, because one step for all would send every command to every node, and would end when any node is lost.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import os
import resource
import shutil
import socket
import sys
from collections.abc import Sequence
from typing import Any

# A task's prolog may print lines too.
MARK = b"gpufabric-step "
MAX_LINE_BYTES = 2**31
MAX_CAUSE_CHARACTERS = 600
STARTS_AT_A_TIME = 32
HEARTBEAT_SECONDS = 10
END_SECONDS = 15

Message = dict[str, Any]


class Step:
    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._srun: asyncio.subprocess.Process | None = None
        self._numbers = itertools.count(1)
        # The awaited answers, by the number of the request. The step announces itself as number 0.
        self._waiting: dict[int, asyncio.Future[Message]] = {}
        self._greeting = self._expect(0)
        self._lost: Message | None = None

    async def hold(self, starts: asyncio.Semaphore, wait_seconds: float) -> None:
        pipe = asyncio.subprocess.PIPE
        async with starts:
            try:
                self._srun = await asyncio.create_subprocess_exec(
                    *self._command, stdin=pipe, stdout=pipe, stderr=pipe, limit=MAX_LINE_BYTES
                )
            except OSError as error:
                self._lose(f"srun could not start: {error.strerror}")
                return
            listening = asyncio.create_task(self._listen(self._srun))
            await asyncio.wait([self._greeting], timeout=wait_seconds)
        if not self._greeting.done():
            self._lose(f"Slurm did not start our step within {wait_seconds:g} seconds")
            self._srun.terminate()
        await listening

    async def status(self) -> Message:
        greeting = await asyncio.shield(self._greeting)
        return self._lost or greeting

    async def run(self, request: Message, caller: asyncio.StreamReader) -> Message:
        await self.status()
        if self._lost:
            return self._lost
        number = next(self._numbers)
        answer, hang_up = self._expect(number), asyncio.ensure_future(caller.read())
        self.send(request | {"number": number})
        awaited: list[asyncio.Future[Any]] = [answer, hang_up]
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        hang_up.cancel()
        if answer.done():
            return answer.result()
        self.send({"cancel": number})
        return {}

    def send(self, message: Message) -> None:
        if self._srun and self._srun.stdin and not self._lost:
            self._srun.stdin.write(json.dumps(message).encode() + b"\n")

    async def end(self) -> None:
        """End the step by closing its input. Failing that, send SIGTERM, on which srun has Slurm kill it."""
        self._lose("the run is over")
        if self._srun is None or self._srun.stdin is None:
            return
        for ask_to_end in (self._srun.stdin.close, self._srun.terminate, self._srun.kill):
            with contextlib.suppress(ProcessLookupError, asyncio.TimeoutError):
                ask_to_end()
                await asyncio.wait_for(self._srun.wait(), END_SECONDS)
                return

    async def _listen(self, srun: asyncio.subprocess.Process) -> None:
        if srun.stdout is None or srun.stderr is None:
            return
        errors = asyncio.create_task(srun.stderr.read())
        async for line in srun.stdout:
            if line.startswith(MARK) and line.endswith(b"\n"):
                answer = json.loads(line.removeprefix(MARK))
                if waiting := self._waiting.pop(answer["number"], None):
                    waiting.set_result(answer)
        printed = " ".join((await errors).decode(errors="replace").split())[:MAX_CAUSE_CHARACTERS]
        self._lose(f"our step has ended: {printed or f'srun gave the status {await srun.wait()}'}")

    def _expect(self, number: int) -> asyncio.Future[Message]:
        self._waiting[number] = asyncio.get_running_loop().create_future()
        return self._waiting[number]

    def _lose(self, cause: str) -> None:
        self._lost = self._lost or {"lost": cause}
        while self._waiting:
            self._waiting.popitem()[1].set_result(self._lost)


async def relay(listener: socket.socket, given: Message) -> None:
    steps = {node: Step(command) for node, command in given["commands"].items()}
    starts = asyncio.Semaphore(STARTS_AT_A_TIME)
    holding = [asyncio.create_task(step.hold(starts, given["wait_seconds"])) for step in steps.values()]
    # Whoever asks us to stop learns from the end of its connection that the steps are gone.
    stoppers: list[asyncio.StreamWriter] = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        request = json.loads(await reader.readline())
        if "stop" in request:
            stoppers.append(writer)
            return
        step = steps[request.pop("node")]
        answer = await (step.run(request, reader) if request else step.status())
        writer.write(json.dumps(answer).encode() + b"\n")
        writer.close()

    await asyncio.start_unix_server(serve, sock=listener, limit=MAX_LINE_BYTES, backlog=socket.SOMAXCONN)
    for tick in itertools.count():
        if stoppers or not _is_alive(given["owner_pid"]):
            break
        if tick % (HEARTBEAT_SECONDS * 5) == 0:
            for step in steps.values():
                step.send({})
        await asyncio.sleep(0.2)
    for task in holding:
        task.cancel()
    await asyncio.gather(*(step.end() for step in steps.values()))


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def main() -> None:
    given = json.load(sys.stdin)
    listener = socket.socket(fileno=given["listener"])
    folder = os.path.dirname(listener.getsockname())
    # Each step takes three pipes.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        asyncio.run(relay(listener, given))
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
