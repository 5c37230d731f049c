"""nccl-tests under srun, as a job that takes whole nodes."""

from __future__ import annotations

import math
import re

from ....module_utils._model.jobs import Job
from ....module_utils._model.launchers import SlurmNode
from ..._core import subjects
from ..._core.checks.jobs import JobCheck
from ..._core.findings import Finding
from ..fleet import Host
from ..run.session import Session
from .nccl_tests import MPI_PARAMETERS, LaunchedNcclTests, benchmark, mpi_interfaces
from .runner import Case, Group, environment

QUEUE_SECONDS = 60
# Slurm starts no job on a node in these states. A reserved node may do, if the user names its reservation.
OUT_OF_SERVICE = re.compile("DRAIN|DOWN|FAIL")
WITHOUT_SLURM = "To test without Slurm, set fabric_verify_runner to auto or builtin."


class UnderSlurm(LaunchedNcclTests):
    launcher = "srun"
    title = "nccl-tests under srun"
    remedy = (
        "See that Slurm would give these nodes to the job's user now, and that it has PMIx. Name an account, "
        f"partition or reservation in fabric_verify_launcher_arguments. {WITHOUT_SLURM}"
    )

    def prepare(self, session: Session, hosts: Group) -> list[Finding]:
        findings = super().prepare(session, hosts)
        for host in hosts:
            node = host.launchers.slurm
            if node and OUT_OF_SERVICE.search(node.state):
                findings.append(_out_of_service(host, node))
            elif node is None and host.options.launcher != self.launcher:
                # Images come with Slurm's clients whether or not the site runs it.
                findings.append(_not_a_node(host))
        return findings

    def ranks(self, group: Group) -> list[int]:
        return [min(super().ranks(group))] * len(group)

    def job(self, group: Group, case: Case, seconds: float) -> Job:
        tasks = self.ranks(group)[0]
        words = [
            *("--mpi=pmix", "--kill-on-bad-exit=1", "--exclusive", "--cpu-bind=none", "--job-name=gpufabric"),
            f"--nodelist={','.join(map(_node_name, group))}",
            f"--nodes={len(group)}",
            f"--ntasks-per-node={tasks}",
            f"--immediate={QUEUE_SECONDS}",
            f"--time={math.ceil(seconds / 60) + 1}",
            *_resources(group, tasks),
            *benchmark(group, case, gpus=1),
        ]
        parameters = MPI_PARAMETERS | mpi_interfaces("btl", group)
        variables = group[0].unless_users({f"OMPI_MCA_{name}": value for name, value in parameters.items()})
        variables |= environment(group, case, group[0])
        return self.launch(head=group[0], arguments=words, seconds=seconds, variables=variables)


def _node_name(host: Host) -> str:
    node = host.launchers.slurm
    return node.name if node and node.name else host.short_name


def _resources(group: Group, tasks: int) -> list[str]:
    """Return srun's options for CPUs, GPUs and the partition.

    --exclusive gives the job whole nodes, but its step only one CPU for each task and no GPU.
    """
    nodes = [host.launchers.slurm for host in group if host.launchers.slurm]
    if len(nodes) < len(group):
        return []
    words = [f"--cpus-per-task={max(1, min(node.cpus for node in nodes) // tasks)}"]

    # Slurm refuses two ways of asking for GPUs. Of any other option it takes the last, which is the user's.
    user_asks_for_gpus = any(
        word.startswith(("--gres=", "--gpus", "-G")) for word in group[0].options.launcher_arguments
    )
    gpus = min(node.gpus for node in nodes)
    if gpus and not user_asks_for_gpus:
        words.append(f"--gres=gpu:{gpus}")

    in_common = set(nodes[0].partitions).intersection(*(node.partitions for node in nodes))
    shared = [name for name in nodes[0].partitions if name in in_common]
    if shared and nodes[0].default_partition not in shared:
        words.append(f"--partition={','.join(shared)}")
    return words


def _not_a_node(host: Host) -> Finding:
    return Finding(
        check=JobCheck.LAUNCH,
        status="fail",
        subject=subjects.Host(host.name),
        summary=f"It has srun, but scontrol there shows no node with the name or the host name {host.short_name}.",
        remedy=f"To try srun all the same, set fabric_verify_launcher to srun. {WITHOUT_SLURM}",
    )


def _out_of_service(host: Host, node: SlurmNode) -> Finding:
    reason = f" ({node.reason})" if node.reason else ""
    return Finding(
        check=JobCheck.LAUNCH,
        status="fail",
        subject=subjects.Host(host.name),
        summary=f"srun cannot start ranks on it, because Slurm has it as {node.state}{reason}.",
        remedy=WITHOUT_SLURM,
    )
