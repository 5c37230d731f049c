"""Run a tool with a deadline that holds even when the tool is stuck in the kernel."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

MAX_OUTPUT_BYTES = 16 * 2**20
MAX_MESSAGE_CHARACTERS = 600
LARGEST_BLOCK_BYTES = 2**16


@dataclass(frozen=True)
class Finished:
    command: str
    # The exit status is None when the tool could not start or missed its deadline, and `stderr` then says which.
    code: int | None
    stdout: str = ""
    stderr: str = ""

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def message(self) -> str:
        text = " ".join(f"{self.stdout} {self.stderr}".split())[-MAX_MESSAGE_CHARACTERS:]
        return text or f"{self.command} printed nothing and ended with status {self.code}"


def search_path() -> str:
    """Return PATH with the sbin folders added, which a login's PATH often lacks."""
    return os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin", "/sbin"])


def find_tool(name: str) -> str | None:
    return shutil.which(name, path=search_path())


def run(command: Sequence[str], seconds: float, environment: Mapping[str, str] | None = None) -> Finished:
    name = command[0]
    tool = find_tool(name)
    if tool is None:
        return Finished(name, None, stderr=f"{name} is not installed")
    # Files, not pipes: a process that cannot be killed would hold a pipe open for ever.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(
                [tool, *command[1:]],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env={**os.environ, "LC_ALL": "C", **(environment or {})},
                start_new_session=True,
            )
        except OSError as error:
            return Finished(name, None, stderr=f"{name} could not start: {error.strerror}")
        try:
            code = process.wait(seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)
            return Finished(name, None, stderr=f"{name} did not finish within {seconds:g} seconds")
        output = [os.pread(file.fileno(), MAX_OUTPUT_BYTES, 0).decode(errors="replace") for file in (stdout, stderr)]
        try:
            # On a full disk a tool may lose its output and still succeed, and no output from nvidia-smi means idle.
            os.pwrite(stdout.fileno(), b"\0", os.fstat(stdout.fileno()).st_size + LARGEST_BLOCK_BYTES)
        except OSError as error:
            return Finished(name, None, stderr=f"The output of {name} could not be saved: {error.strerror}")
        return Finished(name, code, *output)


def detach() -> None:
    os.setsid()
    os.chdir("/")
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
