"""Everything that the planner knows: each node's survey, its options and its probe results so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils._model.cabling import SwitchAnswer
from ...module_utils._model.network import Interface
from ...module_utils._model.survey import Probe, ProbeResult, SavedPlan, Survey
from .._core.nccl_conf import parse_conf
from .._core.words import in_order
from .options import PlanOptions
from .routing import Prefix, Routing, prefix


@dataclass
class Node:
    name: str
    survey: Survey
    options: PlanOptions = field(default_factory=PlanOptions)
    probed: list[ProbeResult] = field(default_factory=list)
    switch_answer: SwitchAnswer = field(default_factory=SwitchAnswer)

    @cached_property
    def interfaces(self) -> dict[str, Interface]:
        return {interface.name: interface for interface in self.survey.network.interfaces}

    @property
    def gpu_model(self) -> str | None:
        gpus = self.survey.gpu.gpus
        return gpus[0].pci.device_id if gpus else None

    @cached_property
    def file_settings(self) -> dict[str, str]:
        """Return the settings in NCCL's file now, whoever wrote them."""
        return parse_conf(self.survey.nccl_conf).settings

    @cached_property
    def settings(self) -> dict[str, str]:
        """Return the settings that a job gets once the user's settings are written."""
        return self.file_settings | self.options.settings

    @cached_property
    def site_settings(self) -> dict[str, str]:
        return parse_conf(self.survey.site_nccl_conf).settings

    @cached_property
    def routing(self) -> Routing:
        return Routing(self.survey.network)

    @cached_property
    def default_route_carriers(self) -> set[str]:
        names: set[str] = set()
        for name in filter(self.routing.has_default_route, self.interfaces):
            names.update(carrier.name for carrier in self.carriers(name))
        return names

    @cached_property
    def _results(self) -> dict[tuple[str, str | None], ProbeResult]:
        return {(result.address, result.source_address): result for result in self.probed}

    def result(self, address: str, source_address: str | None = None) -> ProbeResult | None:
        return self._results.get((address, source_address))

    def interface_in(self, subnets: Collection[Prefix]) -> str | None:
        """Return the first interface with an address in one of the subnets, whether or not it works."""
        for name, interface in sorted(self.interfaces.items()):
            if any(prefix(f"{each.address}/{each.prefix_length}") in subnets for each in interface.addresses):
                return name
        return None

    def carriers(self, name: str) -> list[Interface]:
        """Return an interface and everything under it, such as a VLAN's parent or a bond's or bridge's ports."""
        found = [self.interfaces[name]]
        for interface in found:
            below = list(interface.members)
            if interface.parent and interface.kind != "veth":
                below.append(interface.parent)
            for carrier in map(self.interfaces.get, below):
                if carrier and carrier not in found:
                    found.append(carrier)
        return found


class Cluster:
    """The nodes that are planned together. `partners` only answer probes, and are neither judged nor changed."""

    def __init__(
        self,
        nodes: Iterable[Node],
        lost: Iterable[str] = (),
        left_out: Iterable[str] = (),
        partners: Iterable[str] = (),
    ) -> None:
        by_name = {node.name: node for node in nodes}
        borrowed = set(partners)
        self.nodes = {name: by_name[name] for name in in_order(by_name)}
        self.partners = borrowed & by_name.keys()
        self.lost = in_order(lost)
        self.left_out = in_order(set(left_out) - self.partners)
        # The hosts outside the run keep their network, so the run must not move its own hosts to another.
        self.is_partial = bool(self.left_out or borrowed)
        # The run has one host by the user's choice, and not because its peers failed.
        self.alone = len(self.nodes) == 1 and not self.lost

    def without(self, hosts: Collection[str]) -> Cluster:
        nodes = [node for name, node in self.nodes.items() if name not in hosts]
        rest = Cluster(nodes, self.lost, self.left_out, self.partners)
        # The hosts that are left out stay on the network, with their addresses.
        rest.holders = self.holders
        return rest

    def judged(self, hosts: Iterable[str]) -> list[str]:
        return in_order(set(hosts) - self.partners)

    @cached_property
    def leaders(self) -> set[str]:
        """Return the partners whose saved plans the judged hosts must follow."""
        saved = {name: self.nodes[name].survey.saved_plan for name in self.partners}
        return {name for name, plan in saved.items() if plan and plan.proven}

    @cached_property
    def holders(self) -> dict[str, set[str]]:
        """Return the hosts that hold each address.

        One on a link that is down counts, as that host would dial itself.
        """
        holders = defaultdict(set)
        for node in self.nodes.values():
            for interface in node.interfaces.values():
                for address in interface.addresses:
                    holders[address.address].add(node.name)
        return holders

    def earlier(self, node: Node) -> SavedPlan | None:
        """Return the node's saved plan if this run must keep to it. A plan that no peer ever proved does not bind."""
        saved = node.survey.saved_plan
        if not saved or not saved.proven:
            return None
        if self.leaders:
            return saved if node.name in self.leaders else None
        return saved if self.is_partial or node.options.keep_earlier else None


class ProbeRequests:
    """The probes that the plan rests on and that have not been sent yet."""

    def __init__(self) -> None:
        self._wanted: dict[str, dict[Probe, None]] = defaultdict(dict)

    def socket(self, source: Node, target: Node, address: str) -> None:
        if source.result(address) is None:
            listener = target.survey.listener
            self._wanted[source.name][Probe(address, listener.ports[address], listener.token)] = None

    def rail(self, source: Node, source_address: str, netdev: str, target: Node, address: str) -> None:
        listener = target.survey.listener
        probe = Probe(address, listener.rail_ports[address], listener.token, source_address, netdev)
        self._wanted[source.name][probe] = None

    def by_host(self) -> dict[str, list[Probe]]:
        return {host: list(probes) for host, probes in self._wanted.items()}
