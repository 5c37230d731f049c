"""Check the rails' order. NCCL pairs two hosts' rails by their place beside the GPUs, and ignores their subnets."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.transports.verbs import number_in
from ..._core.words import listing
from ..cluster import Cluster
from ..routing import Prefix
from .choice import RailChoice
from .ports import Port

Order = tuple[Prefix, ...]


def misordered_rails(choice: RailChoice, cluster: Cluster) -> Iterator[Finding]:
    """Yield the findings on rails in an odd order. Hosts are compared where they have the same subnets."""
    alike: dict[Order, dict[str, list[Port]]] = defaultdict(dict)
    for host, rails in choice.rails.items():
        is_subnet_aware = number_in(cluster.nodes[host].settings, "NCCL_IB_SUBNET_AWARE_ROUTING")
        is_switched = all(port.ip and not port.fault and port.far_ends is None for port in rails)
        if rails and is_switched and not is_subnet_aware:
            alike[tuple(sorted(_subnets(rails)))][host] = rails
    for hosts in alike.values():
        layouts = {(tuple(port.slot for port in rails), _subnets(rails)) for rails in hosts.values()}
        if len(layouts) > 1:
            by_gpu = {host: sorted(rails, key=lambda port: port.nearest_gpus) for host, rails in hosts.items()}
            yield from _findings(by_gpu, choice, cluster)


def _subnets(rails: list[Port]) -> Order:
    return tuple(port.ip.subnet for port in rails if port.ip)


def _findings(rails_of: dict[str, list[Port]], choice: RailChoice, cluster: Cluster) -> Iterator[Finding]:
    orders = {host: _subnets(rails) for host, rails in rails_of.items()}
    examples = [host for host in orders if host in cluster.leaders] or list(orders)
    usual, count = Counter(orders[host] for host in examples).most_common(1)[0]
    example = next(host for host in examples if orders[host] == usual)
    for host, order in orders.items():
        if order == usual:
            continue
        pairs = zip(rails_of[host], rails_of[example], order, usual)
        moved = [(port, twin, held, wanted) for port, twin, held, wanted in pairs if held != wanted]
        outcomes = {choice.reach.dial(port, twin) for port, twin, _, _ in moved}
        is_routed = outcomes == {True}
        # Where no order has a majority, either host may be the one to change.
        subject = subjects.Host(host) if 2 * count > len(examples) else subjects.Group([example, host])
        found = ", ".join(f"{port.name} is in {held.text}" for port, _, held, _ in moved)
        wanted = ", ".join(f"{port.name} in {subnet.text}" for port, _, _, subnet in moved)
        effect = "and its traffic crosses between the rails" if is_routed else "and dials subnets that it cannot reach"
        yield Finding(
            check=NetworkCheck.RAIL_ORDER,
            status="warn" if is_routed else "fail",
            subject=subject,
            summary=(
                f"The rail subnets of {host} are in another order than those of "
                f"{listing(each for each in orders if orders[each] == usual)}: {found}. "
                f"NCCL pairs rails by position, {effect}."
            ),
            remedy=f"Move the cables and addresses of {host}, so that it has {wanted}.",
        )
