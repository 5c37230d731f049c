"""What bus bandwidth a group of hosts should reach."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence

from ...._core.limit import Limit
from ...._core.words import percent
from ...._plan.wiring import Rail
from ...bench.runner import sizes
from ...fleet import Host
from ...limits import PCIE_PAYLOAD_SHARE, Hardware, least, payload_gbit_s
from ..common.gpu_links import GpuLinks
from ..platform.cliques import clique_of

BRIDGED_SHARE = 0.60
NETWORK_SHARE = 0.75
FORMULAS_FROM_BYTES = 2**30
IMPOSSIBLE_SHARE = 1.25
NO_FORMULA = Limit(None, "no formula covers it")
# A run's deadline assumes these speeds where nothing better is known.
PCIE_GBYTE_S, TCP_GBYTE_S = 5.0, 2.0


class NcclLimits:
    def __init__(self, hardware: Hardware, links: GpuLinks) -> None:
        self._hardware = hardware
        # This is cached, because every run asks again for each of its hosts.
        self._inside_gbyte_s = functools.cache(links.node_gbyte_s)
        self._network_gbyte_s = functools.cache(functools.partial(_network_gbyte_s, hardware))
        self._clique_of = functools.cache(clique_of)

    def limit(self, host: Host, collective: str, group: Sequence[Host]) -> Limit:
        """Return the bus bandwidth that this host should allow in a run of the group."""
        return self._limit(host, collective, alone=len(group) == 1, in_clique=self._is_one_clique(group))

    def group_limit(self, collective: str, group: Sequence[Host]) -> Limit:
        in_clique = self._is_one_clique(group)
        limits = [self._limit(host, collective, alone=len(group) == 1, in_clique=in_clique) for host in group]
        return min(limits, key=lambda limit: limit.value or 0)

    def pair_cliques(self, hosts: Sequence[Host]) -> dict[Host, str | None]:
        """Return the NVLink clique in which each host finds its partners. Hosts with None pair up over their rails."""
        cliques = {host: self._clique_of(host) for host in hosts}
        sizes = Counter(cliques.values())
        return {host: clique if sizes[clique] > 1 else None for host, clique in cliques.items()}

    def pair_limit(self, host: Host, collective: str, *, in_clique: bool) -> Limit:
        return self._limit(host, collective, alone=False, in_clique=in_clique)

    def ceiling(self, pair: Sequence[Host]) -> float | None:
        """Return the most that a ring of two hosts can show over the network, or None if that is unknown."""
        # On Grace, NVLink may join hosts whose driver is too old to name a clique.
        may_share_nvlink = any(host.is_arm and not self._clique_of(host) for host in pair)
        if may_share_nvlink or self._is_one_clique(pair):
            return None
        # A libfabric plugin may drive more adapters than the rails, and at rates that they do not state.
        if not all(host.traits.uses_nccl_ib for host in pair):
            return None
        top = least(*map(self._top_gbit_s, pair))
        return IMPOSSIBLE_SHARE * top / 8 if top else None

    def expected_gbyte_s(self, group: Sequence[Host]) -> float:
        """Return a rough bus bandwidth for the group, which only serves to set a run's deadline."""
        figures = [self._inside_gbyte_s(host) or PCIE_GBYTE_S for host in group]
        if len(group) > 1:
            for host in group:
                over_tcp = min(TCP_GBYTE_S, (self._hardware.speed(host) or 100) / 8)
                figures.append(self._network_gbyte_s(host) or over_tcp)
        return min(figures)

    def _top_gbit_s(self, host: Host) -> float | None:
        rates = [self._hardware.top_rate(host, rail) for rail in host.rails]
        return sum(filter(None, rates)) if all(rates) else None

    def _is_one_clique(self, group: Sequence[Host]) -> bool:
        first = self._clique_of(group[0])
        return first is not None and all(self._clique_of(host) == first for host in group)

    def _limit(self, host: Host, collective: str, *, alone: bool, in_clique: bool) -> Limit:
        variable = "nccl_node_min_gbyte_s" if alone else "nccl_min_gbyte_s"
        declared = getattr(host.options, variable)
        if collective in declared:
            return Limit.from_user(declared[collective], variable)
        _, largest_bytes = sizes([host] if alone else [host, host])
        # The formulas are for whole nodes.
        if host.is_partial or collective != "all_reduce" or largest_bytes < FORMULAS_FROM_BYTES:
            return NO_FORMULA
        if alone:
            return self._on_one_host(host)
        if in_clique and (inside := self._on_one_host(host)).value:
            return Limit(inside.value, f"{inside.basis}, which joins the hosts of its clique")
        return self._over_rails(host)

    def _on_one_host(self, host: Host) -> Limit:
        nominal, vendor = self._inside_gbyte_s(host), host.gpu.vendor
        if not nominal:
            return NO_FORMULA
        is_bridged = len(host.gpu.gpus) == 2 and not host.seen.nvswitches
        share = BRIDGED_SHARE if is_bridged else vendor.link_share
        return Limit(round(share * nominal, 1), f"{share * 100:g} % of a GPU's {nominal:g} GB/s of {vendor.link_name}s")

    def _over_rails(self, host: Host) -> Limit:
        network, inside = self._network_gbyte_s(host), self._on_one_host(host)
        if not network:
            return NO_FORMULA
        outside = Limit(
            round(NETWORK_SHARE * network, 1), f"{percent(NETWORK_SHARE)} of the {network:.4g} GB/s of its rails"
        )
        if inside.value:
            return min(outside, inside, key=lambda limit: limit.value or 0)
        # Where data goes through the CPU, between GPUs or to a rail, the CPU and its memory set the pace.
        if len(host.gpu.gpus) == 1 and all(self._hardware.is_beside_gpu(host, rail) for rail in host.rails):
            return outside
        return NO_FORMULA


def _network_gbyte_s(hardware: Hardware, host: Host) -> float:
    """Return the bandwidth of the host's rails, or zero if it has none or their rate is unknown."""
    # Without a switch, only the cables to one neighbour carry a ring.
    by_peer = defaultdict(list)
    for rail in host.rails:
        by_peer[rail.peer].append(rail)
    rails = min((_rails_gbit_s(hardware, host, own) for own in by_peer.values()), default=0)
    buses = [hardware.gpu_bus_gbit_s(host, gpu.pci) for gpu in host.gpu.gpus]
    if buses and all(buses):
        return min(rails, PCIE_PAYLOAD_SHARE * sum(filter(None, buses))) / 8
    return rails / 8


def _rails_gbit_s(hardware: Hardware, host: Host, rails: Sequence[Rail]) -> float:
    # The ports of one card share its PCIe link.
    cards: dict[tuple[str, float | None], float] = defaultdict(float)
    for rail in rails:
        if adapter := host.ports[rail.name].pci:
            bus = None if rail.bond else payload_gbit_s(adapter)
            cards[adapter.address.rpartition(".")[0], bus] += hardware.job_rate(host, rail) or 0
    return sum(least(rate, bus) or 0 for (_, bus), rate in cards.items() if rate)
