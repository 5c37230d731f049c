"""The switch and switch port at the end of each cable, as the user declares it or the nodes have found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ....module_utils._model.cabling import Neighbour
from ....module_utils._model.rdma import RdmaPort
from ..._core.topology import Source
from ..._core.words import in_order
from ..cluster import Cluster, Node
from ..options import EVERY_PORT, MAX_NAME_CHARACTERS

BOND_JOINER = " + "


class Mismatch(NamedTuple):
    declared: str
    # The switch and its port.
    found: str


class CableEnd(NamedTuple):
    switch: str
    port: str | None
    source: Source
    # This is set where the user declares a different switch from the one that the port has found.
    mismatch: Mismatch | None = None

    def __str__(self) -> str:
        return f"{self.switch} port {self.port}" if self.port else self.switch


def plain_name(text: str) -> str:
    """Return a switch's name as short, printable text. Anyone on the wire can choose it, and it reaches a terminal."""
    printable = "".join(character if character.isprintable() else " " for character in text[:MAX_NAME_CHARACTERS])
    return " ".join(printable.split())


class Cabling:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def of_port(self, node: Node, port: RdmaPort) -> CableEnd | None:
        found: CableEnd | None
        if leaf := node.survey.cabling.infiniband.get(port.name):
            found = self._end(leaf, "infiniband")
        else:
            found = self._by_lldp(node, port.netdev)
        return self._declared(node, (port.name, port.device, port.netdev), found)

    def of_interface(self, node: Node, interface: str) -> CableEnd | None:
        for port in node.survey.rdma.ports:
            if port.netdev == interface:
                return self.of_port(node, port)
        found = self._by_lldp(node, interface)
        return self._declared(node, (interface,), found)

    def name_of(self, switch: Neighbour) -> str:
        return self._names[switch.identity]

    @staticmethod
    def check_cable(end: CableEnd | None, *, also: str | None = None) -> str:
        """Return the remedy for a port, which names the switch port to look at."""
        far_end = str(end) if end else "its switch port"
        if also:
            return f"Check its cable, {far_end} and {also}."
        return f"Check its cable and {far_end}."

    def _declared(self, node: Node, names: tuple[str | None, ...], found: CableEnd | None) -> CableEnd | None:
        """Return a cable's end under the user's name for the switch, unless another switch has that name."""
        declared = node.options.switches
        switch = next((declared[name] for name in (*names, EVERY_PORT) if name and name in declared), None)
        if switch is None or (found and switch in (found.switch, *found.switch.split(BOND_JOINER))):
            return found
        mismatch = Mismatch(declared=switch, found=str(found)) if found else None
        if found and switch in self._identities:
            return found._replace(mismatch=mismatch)
        return CableEnd(switch=switch, port=None, source="declared", mismatch=mismatch)

    def _end(self, switch: Neighbour, source: Source) -> CableEnd:
        return CableEnd(switch=self.name_of(switch), port=plain_name(switch.port or "") or None, source=source)

    def _by_lldp(self, node: Node, interface: str | None) -> CableEnd | None:
        heard = node.survey.cabling.lldp
        if not heard or interface is None or interface not in node.interfaces:
            return None
        ends = []
        for carrier in node.carriers(interface):
            switches = [each for each in heard.get(carrier.name, []) if each.identity not in self._hosts_own_macs]
            # Several switches on one link are heard through one that passes LLDP on, and none of them is the far end.
            if len(switches) == 1:
                ends.append(self._end(switches[0], "lldp"))
        if not ends:
            return None
        # A bond can span a pair of switches, which then serve as one leaf.
        ends.sort(key=lambda end: (end.switch, end.port or ""))
        ports = ", ".join(end.port for end in ends if end.port)
        return CableEnd(
            switch=BOND_JOINER.join(in_order(end.switch for end in ends)), port=ports or None, source="lldp"
        )

    @cached_property
    def _hosts_own_macs(self) -> set[str | None]:
        """Return the hosts' own MACs, because hosts send LLDP too: over a direct cable, or from a VF's representor."""
        macs: set[str | None] = set()
        for node in self._cluster.nodes.values():
            macs.update(interface.mac for interface in node.interfaces.values())
        return macs

    @cached_property
    def _names(self) -> dict[str, str]:
        """Return each switch's name by its identity.

        Switches that share a name, such as a default, get the identity added.
        """
        given = {switch.identity: switch.name for switch in self._all_neighbours()}
        names = {identity: plain_name(name or "") or plain_name(identity) for identity, name in given.items()}
        bearers = Counter(names.values())
        for identity, name in names.items():
            if bearers[name] > 1:
                names[identity] = f"{name} ({plain_name(identity)})"
        return names

    @cached_property
    def _identities(self) -> dict[str, str]:
        return {name: identity for identity, name in self._names.items()}

    def identity_of(self, name: str) -> str | None:
        return self._identities.get(name)

    def _all_neighbours(self) -> Iterator[Neighbour]:
        for node in self._cluster.nodes.values():
            yield from node.survey.cabling.infiniband.values()
            for neighbours in node.survey.cabling.lldp.values():
                yield from neighbours
            for uplinks in node.switch_answer.uplinks.values():
                yield from (uplink.switch for uplink in uplinks)
