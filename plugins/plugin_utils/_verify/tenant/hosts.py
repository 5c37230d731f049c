"""Narrow the hosts to what the tenant holds of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ....module_utils._model.pci import DISTANCES, distance
from ....module_utils._model.survey import Survey
from ..fleet import Host
from .settings import judge_settings


def tenants_host(host: Host, survey: Survey) -> Host:
    """Narrow a host to the job's GPUs. The plan saw all the node's, so that every node has the same rails."""
    tenancy = survey.tenancy
    if tenancy is None:
        return host
    own = [gpu for gpu in host.gpu.gpus if gpu.pci.address in tenancy.gpus]
    return replace(
        host,
        tenancy=tenancy,
        gpu=replace(host.gpu, gpus=own),
        others_gpus=[gpu.pci for gpu in host.gpu.gpus if gpu not in own],
        job_settings=judge_settings(tenancy, host.plan, survey, host.seen.nccl_choice),
    )


def sparing_other_tenants(hosts: Mapping[str, Host]) -> dict[str, Host]:
    """Mark the lanes that only serve other tenants.

    A lane that one host needs is measured on all, to give it partners.
    """
    if not all(host.is_partial for host in hosts.values()):
        return dict(hosts)
    lanes = {rail.lane for host in hosts.values() for rail in host.rails}
    needed = {rail.lane for host in hosts.values() for rail in host.rails if _serves_us(host, rail.name)}
    others_lanes = frozenset(lanes - needed if needed else ())
    return {name: replace(host, others_lanes=others_lanes) for name, host in hosts.items()}


def _serves_us(host: Host, rail: str) -> bool:
    """Return whether this rail is one of the nearest to some GPU of the job."""
    adapters = {each.name: pci for each in host.rails if (pci := host.ports[each.name].pci)}
    for gpu in host.gpu.gpus:
        steps = {name: DISTANCES.index(distance(gpu.pci, pci)) for name, pci in adapters.items()}
        if rail not in steps or steps[rail] == min(steps.values()):
            return True
    return False
