"""Say why each RDMA port was or was not chosen, and warn of unused ports that someone may miss."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..._core import subjects, transports
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.majority import commonest
from ..._core.words import in_order, listing
from ..cluster import Cluster
from .choice import RailChoice
from .host_rails import HostRails
from .ports import UNDER_A_GPUS_SWITCH, Port, active_ports


def explain_ports(own: HostRails, choice: RailChoice) -> list[dict[str, Any]]:
    reasons = own.ruled_out | {port.name: _reason(port, own, choice) for port in own.ports}
    rails = {port.name for port in own.listed_ports if not port.trouble}
    return [{"port": name, "chosen": name in rails, "reason": reasons[name]} for name in in_order(reasons)]


def dropped_lookalikes(choice: RailChoice) -> Iterator[Port]:
    """Yield the unused ports that may have been meant as rails. Plain storage and front-end ports are left out."""
    models = {port.model for port in choice.working_rails}
    for own in choice.hosts.values():
        yield from (
            port for port in own.ports if port not in own.rails and _looks_like_a_rail(port, own, choice, models)
        )


def dropped_ports(choice: RailChoice, cluster: Cluster) -> Iterator[Finding]:
    dropped: dict[str, dict[str, str]] = defaultdict(dict)
    for port in dropped_lookalikes(choice):
        if port.host not in cluster.partners:
            dropped[port.name][port.host] = _reason(port, choice.hosts[port.host], choice)
    for name in in_order(dropped):
        reasons = dropped[name]
        remedy = "If it is a rail, mend it or name it in fabric_plan_rdma_ports."
        if all(choice.rails[host] for host in reasons):
            remedy += " If not, exclude it to end this warning."
        yield Finding(
            check=NetworkCheck.RDMA_PORT_DROPPED,
            status="warn",
            subject=subjects.Group(list(reasons)),
            summary=f"{name} is not used on {listing(reasons)}: {commonest(reasons.values())}.",
            remedy=remedy,
        )


def loses_rdma(own: HostRails) -> bool:
    return not own.rails and bool(active_ports(own.node))


def unused_rdma(choice: RailChoice, hosts: list[str]) -> Iterator[Finding]:
    """Warn of the hosts whose files will be written, and that have RDMA ports but will not use them."""
    losers = [choice.hosts[host] for host in hosts if loses_rdma(choice.hosts[host])]
    if not losers:
        return
    names = [own.node.name for own in losers]
    example = losers[0]
    port = active_ports(example.node)[0].name
    reason = next(each["reason"] for each in explain_ports(example, choice) if each["port"] == port)
    yield Finding(
        check=NetworkCheck.RDMA_UNUSED,
        status="warn",
        subject=subjects.Fleet(names),
        summary=(
            f"NCCL will use TCP on {listing(names)}, which is far slower than the RDMA that is active there. "
            f"On {names[0]}, {port} is left out: {reason}."
        ),
        remedy=(
            "provision.json has the reason for each port. "
            "If the hosts belong to several clusters, give each cluster its own gpufabric_cluster."
        ),
    )


def _looks_like_a_rail(port: Port, own: HostRails, choice: RailChoice, models: set[str]) -> bool:
    kind = choice.kind
    if port.isolation or port in own.surplus:
        return True
    if kind is None:
        return seems_meant_for_rdma(port) or not port.fault
    if port.kind.nearness < kind.nearness:
        return True
    if port.kind.nearness > kind.nearness:
        is_alike = port.model in models and port.kind.rate_gbit_s == kind.rate_gbit_s and not port.kind.front_end
        is_on_other_subnet = port.kind.transport == kind.transport and port.fabric not in choice.fabrics
        return is_alike and not port.fault and not is_on_other_subnet and _some_gpu_lacks_a_rail(own)
    if _is_on_storage_fabric(port, own, choice):
        return False
    return port.kind.transport == kind.transport and port.model in models and not port.kind.front_end


def _some_gpu_lacks_a_rail(own: HostRails) -> bool:
    """Return whether the rails leave out some GPU, as in Lenovo's SR675 V3.

    There, half of the compute ports have root ports of their own.
    """
    served = {gpu for port in own.rails for gpu in port.nearest_gpus}
    return bool(served) and len(served) < len(own.node.survey.gpu.gpus)


def _is_on_storage_fabric(port: Port, own: HostRails, choice: RailChoice) -> bool:
    """Return whether the port is on another subnet with fewer ports than the rails, which already serve every GPU."""
    if port.fault or port.fabric in choice.fabrics:
        return False
    companions = [other for other in own.ports if other.fabric == port.fabric]
    return len(companions) < len(own.rails) and len(own.rails) >= len(own.node.survey.gpu.gpus)


def seems_meant_for_rdma(port: Port) -> bool:
    """Return whether the port seems meant for RDMA. Many Ethernet cards can do RDMA, and were not bought for it."""
    return not port.traits.ports_have_addresses or port.kind.nearness == UNDER_A_GPUS_SWITCH


def _reason(port: Port, own: HostRails, choice: RailChoice) -> str:
    kind = choice.kind
    if port.trouble:
        return port.trouble
    if port in own.rails and port not in own.listed_ports:
        return f"it is left to NCCL, because TCP does not prove the rails: {port.doubt or 'another is silent'}"
    if port in own.rails:
        return "it was named or configured earlier" if port in own.required else "it is one of the cluster's rails"
    if own.freedom != "free":
        return "a run on part of the cluster keeps to the ports that were configured earlier"
    if port.kind.front_end:
        return "it carries the default route, so it is taken for the front end"
    if kind is None or port in own.surplus:
        return "too few other hosts have a working port like it"
    if port.kind.transport != kind.transport:
        return f"it is {port.traits.title}, and the rails are {transports.named(kind.transport).title}"
    if port.kind.nearness > kind.nearness:
        return "it is farther from the GPUs than the rails"
    if port.kind.rate_gbit_s != kind.rate_gbit_s:
        return f"it runs at {port.kind.rate_gbit_s:g} Gb/s, and the rails at {kind.rate_gbit_s:g}"
    if port.fabric not in choice.fabrics:
        return f"it is on another fabric ({port.fabric})"
    return "it is unlike the ports that were named or configured earlier"
