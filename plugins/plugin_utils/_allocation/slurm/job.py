"""Ask Slurm about the user's job: whether it runs, and what it holds on each node."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from ..._core.inputs import InputError
from ..._core.words import listing
from ..allocation import ClientError, ask

# A plain job, a task of an array, or a component of a heterogeneous job.
JOB_ID = re.compile(r"[0-9]+(?:[_+][0-9]+)?")
# This matches a line of `scontrol --details show job`, which lists nodes on which the job holds the same resources.
NODE_LINE = re.compile(r"^ +Nodes=(\S+) CPU_IDs=\S* Mem=\S* GRES=(\S*)", re.MULTILINE)
STATUS_LINE = re.compile(r"^([^|\n]*)\|([0-9]+)\|([0-9]{1,10})\|([A-Z_]+)\|(.*)", re.MULTILINE)
DEVICES = re.compile(r"(?<![\w.:-])([\w.:-]+):([0-9]{1,20})\(IDX:")
# A slice of a GPU, as in gpu:1g.10gb, or a share of one.
GPU_PART = re.compile(r"gpu:.*[0-9]g\.[0-9]+gb|shard|mps")


@dataclass(frozen=True)
class JobStatus:
    # The number that srun takes.
    number: str
    user_id: int
    state: str
    reason: str


@dataclass(frozen=True)
class Share:
    """What a job holds on one node."""

    # The count of each generic resource that is a device, by a name such as gpu:h100.
    devices: dict[str, int]

    @property
    def gres(self) -> str:
        return ",".join(f"{name}:{count}" for name, count in self.devices.items())

    @property
    def gpu_count(self) -> int | None:
        if any(GPU_PART.match(name) for name in self.devices):
            return None
        return sum(count for name, count in self.devices.items() if name.partition(":")[0] == "gpu") or None


def running_job(given: str) -> str:
    """Return the number of the job, which must be the user's own and running."""
    if not JOB_ID.fullmatch(given):
        raise InputError(f"gpufabric_slurm_job must be a job's id, such as $SLURM_JOB_ID, not {given!r}.")
    status = job_status(given)
    if status.user_id != os.getuid():
        raise InputError(f"The job {given} is not yours: it belongs to the user with the id {status.user_id}.")
    if status.state == "PENDING":
        raise InputError(f"The job {given} has no nodes yet: it is PENDING ({status.reason}). Run this once it starts.")
    if status.state != "RUNNING":
        raise InputError(f"The job {given} is not running: it is {status.state}.")
    return status.number


def job_status(job: str) -> JobStatus:
    # Users keep filters such as SQUEUE_USERS in their profiles.
    unfiltered = [f"-u{name}" for name in os.environ if name.startswith("SQUEUE_")]
    command = ["env", *unfiltered, "squeue", "--noheader", "--all", "--states=all", f"--jobs={job}"]
    listed = ask([*command, "--format=%i|%A|%U|%T|%r"], purpose=f"look up the job {job}")
    # The id of an array or of a heterogeneous job lists all of its members.
    statuses = STATUS_LINE.findall(listed)
    for shown, number, user_id, state, reason in statuses:
        if job in (shown, number):
            return JobStatus(number=number, user_id=int(user_id), state=state, reason=reason)
    if listed.strip() and not statuses:
        raise ClientError(f"look up the job {job}", f"squeue's answer cannot be read: {listed.strip()[:200]}")
    raise ClientError(f"look up the job {job}", "Slurm does not list it. It has ended, or it is not yours")


def job_shares(number: str) -> dict[str, Share]:
    described = ask(["scontrol", "--details", "show", "job", number], purpose=f"look up the job {number}")
    shares = {}
    for nodes, share in parse_shares(described, number=number).items():
        for name in ask(["scontrol", "show", "hostnames", nodes], purpose=f"expand {nodes}").split():
            shares[name] = share
    if not shares:
        raise InputError(f"scontrol shows no node of the job {number}.")
    _require_gpus(number, shares)
    return shares


def parse_shares(described: str, *, number: str) -> dict[str, Share]:
    """Return the shares by node lists such as gpu[01-04]."""
    shares = {}
    for record in re.split(r"^JobId=", described, flags=re.MULTILINE):
        if record.startswith(f"{number} "):
            for nodes, gres in NODE_LINE.findall(record):
                shares[nodes] = Share({name: int(count) for name, count in DEVICES.findall(gres)})
    return shares


def _require_gpus(number: str, shares: dict[str, Share]) -> None:
    """Refuse a job with no GPU on a node where Slurm hands them out. Any that it can see there are other jobs'."""
    without = [name for name, share in shares.items() if not any(each.startswith("gpu") for each in share.devices)]
    if not without:
        return
    command = ["sinfo", "--noheader", "--all", "--Node", f"--nodes={','.join(without)}", "--format=%N %G"]
    managed = re.findall(r"^(\S+) (?:\S*,)?gpu:", ask(command, purpose="look up the job's nodes"), re.MULTILINE)
    if managed:
        raise InputError(f"The job {number} holds no GPU on {listing(managed)}. Ask for some with --gpus-per-node.")
