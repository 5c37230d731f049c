"""The ports that these checks look at, and the small groups in which they take load."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .....module_utils._model.links import Link
from ...blame.parts import Part, grouped, lanes_of
from ...fleet import Fleet, Host
from ...ledger import Ledger

GROUP_SIZE = 4
FEWEST_IN_A_GROUP = 3


def links_of(hosts: Iterable[Host]) -> dict[Part, Link]:
    links = {}
    for host in hosts:
        for rail in host.working_rails:
            if rail.name in host.seen.links:
                part = Part(host=host.name, device=rail.name, lane=rail.lane, switch=rail.switch)
                links[part] = host.seen.links[rail.name]
    return links


def adapter_model(fleet: Fleet, part: Part) -> str | None:
    """Return the PCI device id of an RDMA port's adapter, or None for a plain interface."""
    port = fleet.hosts[part.host].ports.get(str(part.device))
    return port.pci.device_id if port and port.pci else None


def passing_figures(ledger: Ledger, *tests: str) -> dict[tuple[str | None, str | None], float]:
    """Return the passing figures of these tests by host and device, without the parts that a finding has failed."""
    failed = {(finding.host, finding.device) for _, finding in ledger.faults() if finding.host}
    figures = {}
    for figure in ledger.figures:
        key = figure.host, figure.device
        if figure.test in tests and figure.status != "fail" and figure.value and key not in failed:
            figures[key] = figure.value
    return figures


def neighbour_groups(parts: Sequence[Part]) -> list[list[Part]]:
    """Split the ports into groups of one rail and, if known, one leaf, so that no group loads another's links."""
    groups = []
    for lane in lanes_of(parts):
        own: list[list[Part]] = []
        stragglers: list[Part] = []
        for leaf in grouped(lane, lambda part: part.switch).values():
            if len(leaf) >= FEWEST_IN_A_GROUP:
                own += _cut(leaf)
            else:
                stragglers += leaf
        if own and len(stragglers) < FEWEST_IN_A_GROUP:
            own[-1] += stragglers
        else:
            own += _cut(stragglers)
        groups += own
    return groups


def _cut(parts: Sequence[Part]) -> list[list[Part]]:
    groups = [list(parts[start : start + GROUP_SIZE]) for start in range(0, len(parts), GROUP_SIZE)]
    if len(groups) > 1 and len(groups[-1]) < FEWEST_IN_A_GROUP:
        rest = groups.pop()
        groups[-1] += rest
    return groups
