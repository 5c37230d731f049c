"""Ask Slurm what it makes of this node."""

from __future__ import annotations

import re
import shutil
import socket

from .._model.launchers import SlurmNode
from .._system.process import find_tool, run

ANSWER_SECONDS = 30
# sudo's PATH lacks the folders of AWS ParallelCluster and HyperPod, and of Base Command Manager on DGX.
SLURM_FOLDERS = ("/opt/slurm/bin", "/cm/shared/apps/slurm/current/bin")


def find_scontrol() -> str | None:
    return find_tool("scontrol") or shutil.which("scontrol", path=":".join(SLURM_FOLDERS))


def node_name(scontrol: str, seconds: float = ANSWER_SECONDS) -> str:
    """Return this node's NodeName. Slurm's commands take only that, and it need not be the host's own name."""
    hostname = socket.gethostname()
    short_name = hostname.partition(".")[0]
    for name in dict.fromkeys((short_name, hostname)):
        answer = run([scontrol, "show", "aliases", name], seconds)
        aliases = answer.stdout.split() if answer.ok else []
        if aliases:
            return short_name if short_name in aliases else aliases[0]
    return short_name


def read_slurm_node(scontrol: str) -> SlurmNode | None:
    node = run([scontrol, "show", "node", node_name(scontrol)], ANSWER_SECONDS)
    if not node.ok:
        return None
    return parse_slurm_node(node.stdout, run([scontrol, "show", "partition", "--oneliner"], ANSWER_SECONDS).stdout)


def propagates_memlock(config: str) -> bool | None:
    """Return whether a job gets the limit of the shell that submitted it, or None if the configuration does not say."""
    settings = dict(re.findall(r"(?m)^(PropagateResourceLimits\w*)\s*=\s*(\S+)", config))
    listed = {name: set(value.upper().replace("RLIMIT_", "").split(",")) for name, value in settings.items()}
    if not listed:
        return None
    excepted = listed.get("PropagateResourceLimitsExcept", {"(NULL)"})
    if excepted != {"(NULL)"}:
        return excepted.isdisjoint(("MEMLOCK", "ALL"))
    return not listed.get("PropagateResourceLimits", {"ALL"}).isdisjoint(("MEMLOCK", "ALL", "(NULL)"))


def read_memlock_propagation() -> bool | None:
    scontrol = find_scontrol()
    return propagates_memlock(run([scontrol, "show", "config"], ANSWER_SECONDS).stdout) if scontrol else None


def parse_slurm_node(node: str, partitions: str) -> SlurmNode | None:
    """Read a node from the output of `scontrol show node` and `scontrol show partition --oneliner`."""
    # The reason is free text, and comes after the real fields.
    fields = dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", node)))
    # Slurm keeps specialized cores for itself, and has said how many are left since 22.05.
    cpus = fields.get("CPUEfctv") or fields.get("CPUTot") or "1"
    if "State" not in fields or not re.fullmatch("[0-9]{1,6}", cpus):
        return None
    reason = re.search(r"(?m)^[ \t]*Reason=(.*?)(?: \[[^\s@]+@\S+\])?$", node)
    default = re.search(r"(?m)^PartitionName=(\S+) .*\bDefault=YES", partitions)
    gpu_counts = re.findall(r"(?:^|,)gpu(?::[^:,(]+)?:(\d{1,6})(?=[,(]|$)", fields.get("Gres", ""))
    return SlurmNode(
        name=fields.get("NodeName"),
        state=fields["State"],
        reason=reason[1] if reason else None,
        cpus=int(cpus),
        gpus=sum(map(int, gpu_counts)),
        partitions=fields["Partitions"].split(",") if "Partitions" in fields else [],
        default_partition=default[1] if default else None,
    )
