"""One run of a benchmark tool under an agent: pinned, bounded, and read on the spot."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._model.job_setup import hide_values
from .._model.jobs import GRACE_SECONDS, Command, Output, cpu_set
from .._parsers.output import OutputError
from .._system.process import MAX_MESSAGE_CHARACTERS, search_path
from .._system.sysfs import read_text
from .accounts import Account
from .answers import PARSERS, READ_BOTH_STREAMS, plain

MAX_OUTPUT_BYTES = 2**30
# perftest's banner and NCCL's running commentary would crowd out the error.
CHATTER = re.compile(r"^\s*(?:[-*#]|(?:local|remote) address|GID|gpufabric-)|^ [\w*. -]{3,16}[ \t]*: | NCCL INFO ")
UNIQUE_ID_LINE = re.compile(rb"gpufabric-id ([0-9a-f]+)\r?\n")
POLL_SECONDS = 0.02
LISTENING = "0A"


class _Stream:
    """A pipe that is read as it fills.

    We never wait for its end, which an unkillable process would put off for ever.
    """

    def __init__(self) -> None:
        self.data = bytearray()
        self._reading_end, self.writing_end = os.pipe()
        # NCCL opens /dev/stderr anew, whoever runs it.
        os.fchmod(self.writing_end, 0o666)
        os.set_blocking(self._reading_end, False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._reading_end, self.read)

    def close(self) -> None:
        self.read()
        self._loop.remove_reader(self._reading_end)
        os.close(self._reading_end)
        os.close(self.writing_end)

    def read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            more = os.read(self._reading_end, 2**20)
            if len(self.data) <= MAX_OUTPUT_BYTES:
                self.data += more


class ToolRun:
    def __init__(
        self,
        command: Command,
        *,
        words: Sequence[str],
        variables: Mapping[str, str],
        account: Account | None,
        hidden: Mapping[str, str],
        keep_text: bool,
        secrets: Sequence[str] = (),
    ) -> None:
        """Start the tool. Neither the values of the `hidden` variables nor the `secrets` may leave the node."""
        self._secrets = secrets
        self._command, self._hidden, self._keep_text = command, hidden, keep_text
        self._deadline = time.monotonic() + command.seconds
        self._stopped = False
        near = cpu_set(command.cpus or "") & os.sched_getaffinity(0)
        environment = {**os.environ, **variables, "LC_ALL": "C", "PATH": search_path()}
        if account:
            # TMPDIR may be a folder of root's own.
            environment.pop("TMPDIR", None)

        def prepare() -> None:
            if near:
                os.sched_setaffinity(0, near)
            if account:
                account.enter()

        self._stdout, self._stderr = _Stream(), _Stream()
        self._open_streams = [self._stdout, self._stderr]
        self._process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=self._stdout.writing_end,
            stderr=self._stderr.writing_end,
            env=environment,
            start_new_session=True,
            preexec_fn=prepare,
        )

    async def listens(self, port: int) -> bool:
        """Wait until the tool listens on the port, and return whether it does.

        perftest accepts one connection, so it cannot be probed, and it announces itself before it listens.
        """
        await self._until_ready(lambda: _is_listening(port))
        return self._process.poll() is None and _is_listening(port)

    async def unique_id(self) -> str | None:
        await self._until_ready(lambda: bool(UNIQUE_ID_LINE.search(self._stdout.data)))
        # The tool may have ended before the loop has read its pipe.
        self._stdout.read()
        line = UNIQUE_ID_LINE.search(self._stdout.data)
        return line[1].decode() if line else None

    def stop(self) -> None:
        self._stopped = True

    async def result(self, seconds: float | None = None) -> Output:
        deadline = time.monotonic() + seconds if seconds else self._deadline
        try:
            await self._until(lambda: self._stopped or self._prints_too_much(), deadline)
            code = self._process.poll()
        finally:
            await self.end()
        if self._prints_too_much():
            return Output(message="it printed more than 1 GiB")

        stdout = self._stdout.data.decode(errors="replace")
        stderr = self._stderr.data.decode(errors="replace")
        parsed, unreadable = self._parse(stdout, stderr)
        keeps_text = self._keep_text and (code != 0 or not self._command.is_brief)
        return Output(
            code=code,
            parsed=self._hide(parsed) if isinstance(parsed, str) else parsed,
            unreadable=unreadable,
            message=_last_words(self._hide(stdout[-20000:]), self._hide(stderr[-20000:])),
            timed_out=code is None and not self._stopped,
            text=self._hide(stdout + stderr) if keeps_text else None,
            stopped=code is None and self._stopped,
        )

    async def end(self) -> None:
        """End the tool.

        SIGTERM comes first, so that a launcher or a container runtime can end what it started elsewhere.
        """
        for number in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)
            await self._until(lambda: False, time.monotonic() + GRACE_SECONDS)
        while self._open_streams:
            self._open_streams.pop().close()

    async def _until_ready(self, is_ready: Callable[[], bool]) -> None:
        # The other half of its time is for the test, which starts only when its partners can.
        await self._until(is_ready, self._deadline - self._command.seconds / 2)

    async def _until(self, done: Callable[[], bool], deadline: float) -> None:
        while self._process.poll() is None and time.monotonic() < deadline and not done():
            await asyncio.sleep(POLL_SECONDS)

    def _prints_too_much(self) -> bool:
        return len(self._stdout.data) + len(self._stderr.data) > MAX_OUTPUT_BYTES

    def _hide(self, text: str) -> str:
        return hide_values(text, self._hidden, self._secrets)

    def _parse(self, stdout: str, stderr: str) -> tuple[Any, str | None]:
        parser = self._command.parser
        if parser is None:
            return None, None
        text = stdout + stderr if parser in READ_BOTH_STREAMS else stdout
        try:
            return plain(PARSERS[parser](text)), None
        except OutputError as error:
            return None, self._hide(str(error))


def _last_words(stdout: str, stderr: str) -> str:
    lines = [line for line in stdout.splitlines() + stderr.splitlines() if not CHATTER.search(line)]
    return " ".join(" ".join(lines).split())[-MAX_MESSAGE_CHARACTERS:]


def _is_listening(port: int) -> bool:
    ending = f":{port:04X}"
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        for line in (read_text(Path(table)) or "").splitlines():
            if f"{ending} " in line:
                _, local_address, _, state, *_ = line.split()
                if local_address.endswith(ending) and state == LISTENING:
                    return True
    return False
