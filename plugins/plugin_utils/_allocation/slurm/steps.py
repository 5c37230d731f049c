"""The steps that carry our commands into a Slurm job, as the rest of the controller sees them."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..allocation import FIND_PYTHON, ClientError, Place
from .job import Share, job_shares, job_status, running_job

HERE = Path(__file__).parent
# The rest of Slurm's variables describe the caller's own tasks, and srun would take them as options.
KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS")
STEP_OPTIONS = (
    "--job-name=gpufabric",
    "--nodes=1",
    "--ntasks=1",
    # The step takes nothing away from the job's other steps, and has all that the job holds on the node.
    "--overlap",
    "--whole",
    "--mem=0",
    "--cpu-bind=none",
    "--mpi=none",
    "--export=ALL",
    "--chdir=/",
    "--quiet",
)


@dataclass(frozen=True)
class SlurmJob:
    number: str
    places: Mapping[str, Place]
    # The socket of the process that holds the steps.
    relay: str
    remedy: str = "See whether the job and its nodes are still running, and run again."

    def why_gone(self, hosts: Collection[str]) -> dict[str, str]:
        try:
            state = job_status(self.number).state
        except ClientError:
            state = "RUNNING"
        if state != "RUNNING":
            return dict.fromkeys(hosts, f"the job {self.number} has ended: it is {state}")
        answers = {host: ask_relay(self.relay, {"node": host}) for host in hosts}
        return {host: answer["lost"] for host, answer in answers.items() if "lost" in answer}

    def release(self) -> None:
        ask_relay(self.relay, {"stop": True})


def enter_job(given: str, *, pythons: Sequence[str], owner_pid: int, wait_seconds: float) -> SlurmJob:
    """Start a step on each node of the job. The steps end with the process `owner_pid` at the latest."""
    number = running_job(given)
    shares = job_shares(number)
    commands = {name: step_command(number, node=name, share=share, pythons=pythons) for name, share in shares.items()}
    relay = start_relay(commands, owner_pid=owner_pid, wait_seconds=wait_seconds)
    places = {}
    for name, share in shares.items():
        answer = ask_relay(relay, {"node": name})
        access = {"connection": "gpufabric.nccl._srun", "relay": relay, "python": answer.get("python", pythons[0])}
        places[name] = Place(access=access, gpu_count=share.gpu_count, trouble=answer.get("lost"))
    return SlurmJob(number=number, places=places, relay=relay)


def step_command(number: str, *, node: str, share: Share, pythons: Sequence[str]) -> list[str]:
    words = ["srun", f"--jobid={number}", f"--nodelist={node}", *STEP_OPTIONS]
    if share.devices:
        # A step would inherit the job's request, and with --gpus-per-task get one task's GPUs.
        words.append(f"--gres={share.gres}")
    source = (HERE / "step_program.py").read_text(encoding="utf-8")
    return [*words, "/bin/sh", "-c", FIND_PYTHON + 'exec "$python" -I -c "$0"', source, *pythons]


def start_relay(commands: Mapping[str, Sequence[str]], *, owner_pid: int, wait_seconds: float) -> str:
    """Start the relay, and return the path of its socket, in a folder that only the user can enter."""
    environment = {}
    for name, value in os.environ.items():
        if name in KEPT_VARIABLES or not name.startswith(("SLURM_", "SRUN_")):
            environment[name] = value
    path = os.path.join(tempfile.mkdtemp(prefix="gpufabric-"), "relay")
    with socket.socket(socket.AF_UNIX) as listener, tempfile.TemporaryFile("w+") as orders:
        listener.bind(path)
        listener.listen(socket.SOMAXCONN)
        given = {"commands": commands, "owner_pid": owner_pid, "wait_seconds": wait_seconds}
        json.dump(given | {"listener": listener.fileno()}, orders)
        orders.seek(0)
        subprocess.Popen(
            [sys.executable, "-I", HERE / "relay_program.py"],
            stdin=orders,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    return path


def ask_relay(path: str, request: Mapping[str, Any]) -> dict[str, Any]:
    """Return the answer, which has `lost` with the cause where the node's step is gone."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        connection.sendall(json.dumps(request).encode() + b"\n")
        with connection.makefile("rb") as answers:
            line = answers.readline()
        if line.endswith(b"\n"):
            return dict(json.loads(line))
    return {"lost": "the process that held our steps on the controller has ended"}
