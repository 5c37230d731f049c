"""RDMA ports that work, for all we know, but that the user or the job may not open."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.words import counted, listing
from .choice import RailChoice
from .host_rails import HostRails
from .ports import UNDER_A_GPUS_SWITCH, is_listed, withheld_ports

REMEDIES = {
    "pod": "Ask for the cluster's RDMA resource or network in the pod, such as rdma/ib or vpc.amazonaws.com/efa.",
    "slurm": "Ask the site for access to /dev/infiniband, or for the ports as a generic resource of the job.",
    None: "Give the user access to /dev/infiniband, or run as root.",
}


def withheld_rails(own: HostRails) -> list[str]:
    """Return the ports that seem meant as rails. A pod's virtual function stands for its adapter and its siblings."""
    held = {port.facts.pci.physical_function for port in own.ports if port.facts.pci} - {None}
    names = []
    for port in withheld_ports(own.node):
        pci, options = port.facts.pci, own.node.options
        if pci and not held.isdisjoint((pci.address, pci.physical_function)):
            continue
        is_for_gpus = port.kind.nearness == UNDER_A_GPUS_SWITCH or not port.traits.ports_have_addresses
        if is_listed(port.facts, options.rdma_ports) or (is_for_gpus and not options.rdma_ports):
            names.append(port.name)
    return names


def access_findings(choice: RailChoice) -> Iterator[Finding]:
    """Yield the findings on ports that we may not open.

    They fail where the job falls back to TCP or has fewer rails than its peers, and they blame no host.
    """
    alike = defaultdict(list)
    for host, own in choice.hosts.items():
        if names := withheld_rails(own):
            tenancy = own.node.survey.tenancy
            is_short = not own.rails or len(own.rails) < choice.usual_count
            alike[listing(names), bool(own.rails), is_short, tenancy.kind if tenancy else None].append(host)
    for (ports, has_rails, is_short, kind), hosts in alike.items():
        effect = "so they were not tested" if has_rails else "so NCCL would use TCP, which is far slower"
        yield Finding(
            check=NetworkCheck.RDMA_ACCESS,
            status="fail" if is_short else "warn",
            subject=subjects.host_or_group(hosts),
            summary=f"{'The job' if kind else 'Our user'} may not open the RDMA ports {ports}, {effect}.",
            remedy=f"{REMEDIES[kind]} To run without them, put them in fabric_plan_exclude_rdma_ports.",
            not_covered=f"RDMA ports that we may not open on {counted(len(hosts), 'host')}",
        )
