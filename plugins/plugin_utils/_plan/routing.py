"""Predict a node's route for an unbound socket from its routes and rules.

This only proposes which interfaces belong together. Probes prove it, and report the kernel's own answer.
"""

from __future__ import annotations

import functools
import ipaddress
import socket
from collections import defaultdict
from typing import NamedTuple

from ...module_utils._model.network import Address, NetworkFacts, Route, Rule

MAIN_TABLE = 254
ADDRESS_BITS = {"ipv4": 32, "ipv6": 128}


class Prefix(NamedTuple):
    family: str
    length: int
    first: int
    last: int

    def holds(self, number: int) -> bool:
        return self.first <= number <= self.last

    @property
    def text(self) -> str:
        kind = ipaddress.IPv4Address if self.family == "ipv4" else ipaddress.IPv6Address
        return f"{kind(self.first)}/{self.length}"


@functools.lru_cache(maxsize=2**16)
def prefix(text: str) -> Prefix:
    network = ipaddress.ip_network(text, strict=False)
    first = int(network.network_address)
    return Prefix(f"ipv{network.version}", network.prefixlen, first, first + network.num_addresses - 1)


def number_and_subnet(address: Address) -> tuple[int, Prefix]:
    # ipaddress would take a sixth of the time of planning.
    packed = socket.inet_pton(socket.AF_INET if address.family == "ipv4" else socket.AF_INET6, address.address)
    number = int.from_bytes(packed, "big")
    host_part = (1 << ADDRESS_BITS[address.family] - address.prefix_length) - 1
    return number, Prefix(address.family, address.prefix_length, number & ~host_part, number | host_part)


class Routing:
    def __init__(self, network: NetworkFacts) -> None:
        self._rules = sorted(filter(_can_match_unbound, network.rules), key=lambda rule: rule.priority) or [
            Rule(0, family, MAIN_TABLE) for family in ADDRESS_BITS
        ]
        consulted = {(rule.family, rule.table) for rule in self._rules}
        down = {interface.name for interface in network.interfaces if not interface.running}
        self._tables: dict[tuple[str, int | None], dict[int, dict[int, Route]]] = defaultdict(dict)
        self._served: dict[str, list[Prefix]] = defaultdict(list)
        # The first of several routes to one destination wins, and one through a dead link is a last resort.
        for route in sorted(network.routes, key=lambda route: (down.issuperset(route.interfaces), route.metric)):
            covered = prefix(route.destination)
            if (covered.family, route.table) in consulted:
                same_length = self._tables[covered.family, route.table].setdefault(covered.length, {})
                if same_length.setdefault(covered.first, route) is route:
                    for name in route.interfaces:
                        self._served[name].append(covered)

    def prefixes_via(self, interface: str, family: str) -> list[Prefix]:
        return [each for each in self._served.get(interface, []) if each.family == family]

    def has_default_route(self, interface: str) -> bool:
        return any(each.length == 0 for each in self._served.get(interface, []))

    def ways_to(self, family: str, number: int) -> list[str]:
        """Return the interfaces of the winning route: several for a multipath route, and none if there is no route."""
        for rule in self._rules:
            if rule.family != family or _matches(rule, number) == rule.inverted:
                continue
            if rule.table is None:
                return []
            length, route = self._longest_match(family, rule.table, number)
            suppressed = rule.suppress_prefix_length is not None and length <= rule.suppress_prefix_length
            if route and route.type != "throw" and not suppressed:
                return route.interfaces if route.type == "unicast" else []
        return []

    def _longest_match(self, family: str, table: int, number: int) -> tuple[int, Route | None]:
        routes = self._tables.get((family, table), {})
        for length in sorted(routes, reverse=True):
            host_bits = ADDRESS_BITS[family] - length
            if route := routes[length].get(number >> host_bits << host_bits):
                return length, route
        return 0, None


def _can_match_unbound(rule: Rule) -> bool:
    return rule.inverted or not (rule.source or rule.selectors)


def _matches(rule: Rule, number: int) -> bool:
    return not (rule.source or rule.selectors) and (not rule.destination or prefix(rule.destination).holds(number))
