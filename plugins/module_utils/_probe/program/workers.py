"""Run native code in processes of its own, and know at any time how far each has come.

The supervisor loads no native library. A crash or a hang thus takes one worker, and there is still a report.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import selectors
import signal
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ..._model.probe import Failure
from .native import ProbeError

PR_SET_PDEATHSIG = 1
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
BEAT_SECONDS = 0.5
POLL_SECONDS = 0.02
# After a failure, the other workers get this long to say how they fare.
FAILURE_SECONDS = 2
# A worker gets this long to close its connections, and the driver this long to let go of a killed one.
EXIT_SECONDS = 10
LAST_LINES = 4
MAX_LINE_CHARACTERS = 300


class Progress:
    """A worker's end of the pipe to the supervisor. Its messages are changes to the fields of `Worker`."""

    def __init__(self, pipe: int) -> None:
        self._pipe = os.fdopen(pipe, "w", buffering=1)
        self._sent_at = 0.0

    def update(self, **changes: Any) -> None:
        self._pipe.write(json.dumps(changes, default=asdict) + "\n")
        self._sent_at = time.monotonic()

    def beat(self) -> None:
        if time.monotonic() - self._sent_at > BEAT_SECONDS:
            self.update()

    def announce_id(self, unique_id: bytes) -> None:
        self.update(unique_id=unique_id.hex())


class _Child:
    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.heard_at = time.monotonic()
        self.last_lines: deque[str] = deque(maxlen=LAST_LINES)
        self.is_alive = True

    @property
    def is_done(self) -> bool:
        return bool(self.state["stage"] == "done")

    @property
    def has_failed(self) -> bool:
        return "failure" in self.state


class Supervisor:
    def __init__(self, seconds: float) -> None:
        self.unique_id: bytes | None = None
        self.timed_out = False
        self._deadline = time.monotonic() + seconds
        self._is_stopped = False
        self._children: list[_Child] = []
        self._selector = selectors.DefaultSelector()
        self._partial_lines: dict[int, bytes] = {}
        for number in STOP_SIGNALS:
            signal.signal(number, self._stop)

    @property
    def succeeded(self) -> bool:
        return all(child.is_done for child in self._children)

    def start(self, work: Callable[[Progress], None], *, rank: int, gpu: str | None) -> None:
        progress_read, progress_write = os.pipe()
        # Each worker has its own pipe, or NCCL would reopen one file in every rank, and they would write over each
        # other.
        output_read, output_write = os.pipe()
        supervisor = os.getpid()
        pid = os.fork()
        if pid == 0:
            _become_worker(work, supervisor=supervisor, progress=progress_write, output=output_write)
        os.close(progress_write)
        os.close(output_write)
        child = _Child({"rank": rank, "pid": pid, "gpu": gpu, "stage": "load"})
        self._children.append(child)
        self._selector.register(progress_read, selectors.EVENT_READ, (child, self._read_progress))
        self._selector.register(output_read, selectors.EVENT_READ, (child, self._read_output))

    def await_id(self) -> bytes | None:
        self._watch(lambda: self.unique_id is not None or self._has_failure(), self._deadline)
        return self.unique_id

    def await_results(self, *, independent: bool) -> list[dict[str, Any]]:
        """Wait for the workers, and return the fields of each `Worker`.

        If `independent`, they go on when another fails.
        """
        self._watch(lambda: self._all_reported() or (self._has_failure() and not independent), self._deadline)
        if self._has_failure() and not independent:
            self._watch(self._all_ended, min(self._deadline, time.monotonic() + FAILURE_SECONDS))
        else:
            self.timed_out = not self._all_reported() and not self._is_stopped
        now = time.monotonic()
        return [
            child.state | {"silent_seconds": round(now - child.heard_at, 1), "last_lines": list(child.last_lines)}
            for child in self._children
        ]

    def end_workers(self) -> None:
        """End the workers and wait for them, because the driver frees what a process held only when it ends."""
        if self.succeeded:
            self._watch(self._all_ended, time.monotonic() + EXIT_SECONDS)
        for child in self._children:
            if child.is_alive:
                os.kill(child.state["pid"], signal.SIGKILL)
        deadline = time.monotonic() + EXIT_SECONDS
        while not self._all_ended() and time.monotonic() < deadline:
            self._poll()

    def _stop(self, *_: object) -> None:
        self._is_stopped = True

    def _has_failure(self) -> bool:
        return any(child.has_failed for child in self._children)

    def _all_reported(self) -> bool:
        return all(child.is_done or child.has_failed for child in self._children)

    def _all_ended(self) -> bool:
        return not any(child.is_alive for child in self._children)

    def _watch(self, is_over: Callable[[], bool], deadline: float) -> None:
        while not is_over() and not self._is_stopped and time.monotonic() < deadline:
            self._poll()

    def _poll(self) -> None:
        self._read_pipes(POLL_SECONDS)
        for child in self._children:
            if child.is_alive:
                self._reap(child)

    def _reap(self, child: _Child) -> None:
        pid, status = os.waitpid(child.state["pid"], os.WNOHANG)
        if not pid:
            return
        child.is_alive = False
        # What it wrote before it ended comes first. One read empties a pipe.
        self._read_pipes(0)
        if not child.is_done and not child.has_failed:
            child.state["failure"] = asdict(_death(status))

    def _read_pipes(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            child, read_line = key.data
            data = os.read(key.fd, 2**20)
            if not data:
                self._selector.unregister(key.fd)
            received = self._partial_lines.get(key.fd, b"") + (data or b"\n")
            *lines, self._partial_lines[key.fd] = received.split(b"\n")
            for line in filter(None, lines):
                read_line(child, line.decode(errors="replace"))

    def _read_progress(self, child: _Child, line: str) -> None:
        child.heard_at = time.monotonic()
        # A worker that is killed may leave half a line.
        with contextlib.suppress(json.JSONDecodeError):
            child.state.update(json.loads(line))
        if "unique_id" in child.state:
            self.unique_id = bytes.fromhex(child.state.pop("unique_id"))

    def _read_output(self, child: _Child, line: str) -> None:
        print(line, file=sys.stderr)
        if " NCCL INFO " not in line and not line.startswith("NCCL version"):
            child.last_lines.append(line[-MAX_LINE_CHARACTERS:])


def _become_worker(work: Callable[[Progress], None], *, supervisor: int, progress: int, output: int) -> None:
    status = 1
    try:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != supervisor:
            return
        # These signals reach the whole process group, and the supervisor must first note where each worker was.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        os.dup2(output, sys.stdout.fileno())
        os.dup2(output, sys.stderr.fileno())
        status = _work(work, Progress(progress))
    except BaseException:
        traceback.print_exc()
    finally:
        # Not `exit`: the libraries' own handlers can hang on a broken GPU.
        os._exit(status)


def _work(work: Callable[[Progress], None], progress: Progress) -> int:
    try:
        work(progress)
    except ProbeError as error:
        progress.update(failure=error.failure)
        return 1
    return 0


def _death(status: int) -> Failure:
    if os.WIFSIGNALED(status):
        number = os.WTERMSIG(status)
        return Failure("died", f"signal {number} ({signal.strsignal(number)})", number)
    return Failure("died", f"exit status {os.WEXITSTATUS(status)}")
