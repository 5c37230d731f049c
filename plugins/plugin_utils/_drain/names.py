"""Find each host among the scheduler's nodes, whose names need not be the inventory's."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .schedulers.scheduler import Node


class Names(NamedTuple):
    """A host's name in the inventory, the one that it calls itself, and its address on the NCCL network."""

    host: str
    hostname: str | None = None
    address: str | None = None


def match_nodes(hosts: Iterable[Names], nodes: Sequence[Node]) -> dict[str, Node]:
    """Return each host's node.

    A host is left out if no node or several fit it, or if its node fits another host too.
    """
    index = _Index(nodes)
    matched = {}
    for host, hostname, address in hosts:
        # What the machine calls itself comes first: an inventory's name for it may be another machine's here.
        candidates = index.named(hostname) or index.named(host) or index.exact(address)
        if len(candidates) == 1:
            (matched[host],) = candidates
    claims = Counter(node.name for node in matched.values())
    return {host: node for host, node in matched.items() if claims[node.name] == 1}


class _Index:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._by_name: dict[str, list[Node]] = defaultdict(list)
        self._by_first_label: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            names = {name.lower() for name in (node.name, *node.aliases)}
            for name in names:
                self._by_name[name].append(node)
            for label in set(map(_first_label, names)):
                self._by_first_label[label].append(node)

    def exact(self, name: str | None) -> list[Node]:
        return self._by_name.get(name.lower(), []) if name else []

    def named(self, name: str | None) -> list[Node]:
        """Return the nodes with this name. Either side may leave out the domain, but two domains must agree."""
        if not name:
            return []
        return self.exact(name) or self.exact(_first_label(name)) or self._by_first_label.get(name.lower(), [])


def _first_label(name: str) -> str:
    """Return a name without its domain. An IPv4 address is returned whole."""
    return name if name.replace(".", "").isdigit() else name.partition(".")[0]
