"""The commands that start the probe on hosts."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .....module_utils._model.jobs import GRACE_SECONDS, UNIQUE_ID, Command, Job
from .....module_utils._model.probe import PROBE
from ...._core.vocabulary import Layer
from ...._core.words import in_order
from ...fleet import Host
from ..runner import ITERATIONS, WARM_UPS

# The value of `tool` in a result's context.
TOOL = "builtin"


class Member(NamedTuple):
    """One host's part in a collective: a rank on each of these GPUs, by PCI address."""

    host: Host
    gpus: Sequence[str]
    environment: Mapping[str, str]


def every_gpu(host: Host) -> list[str]:
    return [gpu.pci.address for gpu in host.gpu.gpus]


def collective_job(members: Sequence[Member], collective: str, *, sizes: tuple[int, int], seconds: float) -> Job:
    """Return the job for one collective. Its first member makes NCCL's unique id, which the conductor hands on."""
    ranks = sum(len(member.gpus) for member in members)
    shared = ["collective", "--name", collective, "--ranks", str(ranks)]
    shared += ["--first-bytes", str(sizes[0]), "--last-bytes", str(sizes[1])]
    shared += ["--iterations", str(ITERATIONS), "--warm-ups", str(WARM_UPS)]
    commands, first_rank = [], 0
    for member in members:
        joining = ["--first-rank", str(first_rank), "--id", UNIQUE_ID] if first_rank else []
        commands.append(probe_command(member, shared + joining, seconds))
        first_rank += len(member.gpus)
    return Job(commands[0], followers=commands[1:])


def probe_command(member: Member, arguments: Sequence[str], seconds: float) -> Command:
    # The probe ends by itself before the agent would end it, so that it has the time to clear the GPUs.
    own_seconds = max(seconds - GRACE_SECONDS, seconds / 2)
    return Command(
        host=member.host.name,
        tool=PROBE,
        arguments=[*arguments, "--gpus", ",".join(member.gpus), "--seconds", f"{own_seconds:.1f}"],
        seconds=seconds,
        parser="probe",
        environment=dict(member.environment),
    )


def repetition(hosts: Iterable[Host], layer: Layer) -> str:
    """Return the playbook command that repeats a run, since the probe is not a file on the node."""
    words = ["ansible-playbook", "gpufabric.nccl.verify_gpu_nodes"]
    words += ["--limit", ",".join(in_order(host.name for host in hosts))]
    for variable in (f"layers={layer}", "runner=builtin", "keep_output=true"):
        words += ["-e", f"fabric_verify_{variable}"]
    return shlex.join(words)
