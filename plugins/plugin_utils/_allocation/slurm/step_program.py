"""A program for the nodes, in Python 3.9. It is the one task of our step, and runs the commands on its input.

All that those commands start stays below it, so it counts against the job's limits and ends with the step.
"""

from __future__ import annotations

import base64
import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

MARK = "gpufabric-step "
PR_SET_CHILD_SUBREAPER = 36
# The relay writes every ten seconds. If its machine dies, our input may never end.
SILENCE_SECONDS = 300
# An agent ends its tools and removes their folder in this time.
GRACE_SECONDS = 5

OUTPUT_LOCK = threading.Lock()


def reply(message: dict[str, Any]) -> None:
    with OUTPUT_LOCK:
        print(MARK + json.dumps(message), flush=True)


def finish(process: subprocess.Popen[bytes], request: dict[str, Any]) -> None:
    streams = process.communicate(base64.b64decode(request["input"]))
    stdout, stderr = (base64.b64encode(stream).decode() for stream in streams)
    reply({"number": request["number"], "code": process.returncode, "stdout": stdout, "stderr": stderr})


def serve() -> None:
    processes: dict[int, subprocess.Popen[bytes]] = {}
    reply({"number": 0, "python": sys.executable})
    for line in sys.stdin:
        signal.alarm(SILENCE_SECONDS)
        request = json.loads(line)
        if "command" in request:
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                ["/bin/sh", "-c", request["command"]], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
            processes[request["number"]] = process
            threading.Thread(target=finish, args=(process, request), daemon=True).start()
        elif "cancel" in request and processes[request["cancel"]].returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(processes[request["cancel"]].pid, signal.SIGTERM)


def living_children() -> list[int]:
    children = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent, *_ = status.read_bytes().rpartition(b") ")[2].split()
            if int(parent) == os.getpid() and state != b"Z":
                children.append(int(status.parent.name))
    return children


def end_descendants() -> None:
    """End every process that we started, because Slurm loses track of a daemon unless it uses cgroups.

    Each process that we end leaves its children to us.
    """
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + GRACE_SECONDS
        signalled: set[int] = set()
        while (children := living_children()) and time.monotonic() < deadline:
            for child in set(children) - signalled:
                signalled.add(child)
                with contextlib.suppress(OSError):
                    os.kill(child, number)
            time.sleep(0.05)


def main() -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, lambda *_: sys.exit(1))
    # A module that is ended leaves its temporary files.
    with tempfile.TemporaryDirectory(prefix="gpufabric-") as folder:
        os.environ["TMPDIR"] = folder
        try:
            serve()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            end_descendants()


if __name__ == "__main__":
    main()
