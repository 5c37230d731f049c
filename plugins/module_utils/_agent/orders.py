"""Carry out a conductor's orders, after checking each against the known jobs."""

from __future__ import annotations

import asyncio
import functools
import threading
from collections.abc import Mapping
from typing import Any

from .._host.gpu.devices import find_gpus
from .._host.gpu.discovery import driver_for
from .._model.command_lines import CommandLines
from .._model.jobs import GRACE_SECONDS, IDLE_SECONDS, PORT, Answer, Command, Output, filled_in
from .._model.known_jobs import KNOWN_JOBS, OrderError, check_order
from .._system.rights import as_user
from .accounts import Account, unprivileged_account
from .answers import QUESTIONS, plain, unused_port
from .tool_run import ToolRun

PORT_ATTEMPTS = 3


class Orders:
    def __init__(self, lines: CommandLines) -> None:
        self._lines = lines
        self.keep_text = False
        # How long to wait for the next call.
        self.idle_seconds: float = IDLE_SECONDS
        self._ports: set[int] = set()
        # The running tools, by the conductor's number for each.
        self._runs: dict[int, ToolRun] = {}
        self._account = functools.cache(self._find_account)
        self._holds_gpus = False

    async def carry_out(self, order: Mapping[str, Any]) -> Answer:
        try:
            return await self._step(order["step"], order["number"], order["command"])
        except OrderError as error:
            return Answer(Output(message=f"the agent refused it: {error}"))
        except Exception as error:
            # The conductor would otherwise wait out the deadline, and never learn why.
            return Answer(Output(message=f"the agent could not run it: {error!r}"))

    async def end_all(self) -> None:
        runs, self._runs, self._ports = self._runs, {}, set()
        await asyncio.gather(*(run.end() for run in runs.values()), return_exceptions=True)

    async def _step(self, step: str, number: int, command: Mapping[str, Any]) -> Answer:
        if step == "serve":
            return await self._serve(number, Command(**command))
        if step == "lead":
            return await self._lead(number, Command(**command))
        if step == "run":
            return await self._run(number, Command(**command))
        if step == "stop":
            if number in self._runs:
                self._runs[number].stop()
            return Answer()
        # A server ends with its client. A leader has its own deadline.
        return await self._collect(number, GRACE_SECONDS if step == "collect" else None)

    async def _run(self, number: int, command: Command) -> Answer:
        if command.tool == "stay":
            check_order(command, self._lines.setup)
            self.idle_seconds = max(self.idle_seconds, float(command.arguments[0]))
            return Answer(Output(0))
        if command.tool in QUESTIONS:
            check_order(command, self._lines.setup)
            answer = await asyncio.to_thread(QUESTIONS[command.tool], *command.arguments)
            return Answer(Output(0, plain(answer)))
        self._start(number, command)
        return await self._collect(number, None)

    async def _serve(self, number: int, command: Command) -> Answer:
        for _ in range(PORT_ATTEMPTS):
            port = self._free_port()
            if await self._start(number, filled_in(command, PORT, str(port))).listens(port):
                return Answer(port=port)
            answer = await self._collect(number, 0.1)
            if answer.output.timed_out:
                break
        return answer

    async def _lead(self, number: int, command: Command) -> Answer:
        unique_id = await self._start(number, command).unique_id()
        if unique_id:
            return Answer(unique_id=unique_id)
        return await self._collect(number, 0.1)

    async def _collect(self, number: int, seconds: float | None) -> Answer:
        output = await self._runs[number].result(seconds)
        del self._runs[number]
        return Answer(output)

    def _start(self, number: int, command: Command) -> ToolRun:
        setup, job = self._lines.setup, KNOWN_JOBS.get(command.tool)
        if job is None or command.tool not in self._lines.tools:
            raise OrderError(f"{command.tool} is not among its tools")
        check_order(command, setup)
        if job.uses_gpus or job.uses_nccl or job.is_launcher:
            self._hold_gpus()
        self._runs[number] = ToolRun(
            command,
            words=[*as_user(self._lines.user(command)), *self._lines.to_run(command)],
            variables=self._lines.environment(command),
            account=self._account(command.tool) if job.runs_as == "nobody" else None,
            hidden=setup.environment if job.runs_as == "job_user" else {},
            secrets=setup.secrets,
            keep_text=self.keep_text,
        )
        return self._runs[number]

    def _hold_gpus(self) -> None:
        """Keep the GPUs open, because what a tool does to them is read after it has ended.

        This takes a thread, since opening a faulty GPU may never return.
        """
        if not self._holds_gpus:
            self._holds_gpus = True
            threading.Thread(target=driver_for(find_gpus()).hold_open, daemon=True).start()

    def _find_account(self, tool: str) -> Account | None:
        return unprivileged_account(KNOWN_JOBS[tool], self._lines.tools[tool], self._lines.vendor)

    def _free_port(self) -> int:
        while True:
            port = unused_port()
            if port not in self._ports:
                self._ports.add(port)
                return port
