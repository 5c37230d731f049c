"""The command that would confirm a cause on the hosts themselves."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence

from .._core.playbooks import playbook
from .._core.vocabulary import LAYERS
from .._core.words import in_order
from .fault import Fault

_ON_ONE_HOST = ("platform", "gpu_peer")
# With three hosts, one that fails with both others can be told from them.
_HOSTS_TO_COMPARE = 3
_MAX_HOSTS_NAMED = 256


def verify_command(faults: Sequence[Fault], job_hosts: Iterable[str]) -> str | None:
    """Return the command that would confirm the faults, or None if the first is beyond it, as a program's bug is."""
    if not faults or not faults[0].layer:
        return None
    confirmable = [fault for fault in faults if fault.layer]
    wanted = {fault.layer for fault in confirmable}
    layers = [layer for layer in LAYERS if layer in wanted]
    hosts = in_order(host for fault in confirmable for host in fault.accused) or in_order(job_hosts)
    limit = ",".join(hosts) if 0 < len(hosts) <= _MAX_HOSTS_NAMED else "HOSTS_OF_THE_JOB"
    words = ["ansible-playbook", "-i", "INVENTORY", playbook("verify_gpu_nodes"), "--limit", limit]
    words += ["-e", f"fabric_verify_layers={','.join(layers)}"]
    witnesses = [host for fault in confirmable for host in fault.witnesses]
    others = [host for host in dict.fromkeys([*witnesses, *in_order(job_hosts)]) if host not in hosts]
    partners = others[: max(0, _HOSTS_TO_COMPARE - len(hosts))]
    if partners and any(layer not in _ON_ONE_HOST for layer in layers):
        words += ["-e", f"fabric_verify_partners={','.join(partners)}"]
    return shlex.join(words)
