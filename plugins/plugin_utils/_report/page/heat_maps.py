"""What each port showed, test by test, and the blocks of hosts in which the page draws that."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ....module_utils._model.names import natural_order
from ..._core.reported_finding import ReportedFinding
from ..._core.transports.traits import CounterKind
from ..._verify.layers.common.counters import kind_of
from ..._verify.layers.common.link_errors import WENT_DOWN
from ..._verify.ledger import Figure
from ..._verify.report_model import HostEntry, PortEntry
from .figures import span
from .hosts import data_ports, leaf_of

Shade = Literal["fail", "down", "warn", "low", "pass", "none"]
Cell = tuple[Shade, float | None]
# A host and its port.
Place = tuple[str | None, str | None]
# Each host's ports.
Ports = Mapping[str, Mapping[str, PortEntry]]
HOSTS_IN_A_BLOCK = 32
SLOWER_DIRECTION = "Each port's slower direction."


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What one map shows."""

    title: str
    # The heading of its column in a host's table of ports.
    heading: str
    about: str
    # What the shade between a pass and a warning means.
    low: str = "over 3 % under the median of comparable ports"
    low_share: float = 0.03
    # If this is False, the map is drawn only where some port stands out.
    is_always_drawn: bool = False


FIGURES = {
    "write_bandwidth": Subject(
        title="RDMA write bandwidth, Gb/s", heading="Gb/s", about=SLOWER_DIRECTION, is_always_drawn=True
    ),
    "gpudirect_bandwidth": Subject(
        title="RDMA write bandwidth from GPU memory, Gb/s",
        heading="From GPU memory",
        about=SLOWER_DIRECTION,
        is_always_drawn=True,
    ),
    "tcp_bandwidth": Subject(
        title="TCP bandwidth, Gb/s", heading="TCP, Gb/s", about=SLOWER_DIRECTION, is_always_drawn=True
    ),
    "write_latency": Subject(
        title="RDMA write latency, µs",
        heading="µs",
        about=SLOWER_DIRECTION,
        low="over 50 % above the median of comparable ports",
        low_share=0.5,
    ),
}


@dataclass(frozen=True, kw_only=True)
class Count:
    subject: Subject
    # A finding of these checks gives a port its shade.
    checks: Sequence[str]
    # This reads the value from a host's entry and a port's name, and returns None where it was not read.
    read: Callable[[HostEntry, str], float | None]


def _risen(kind: CounterKind) -> Callable[[HostEntry, str], float | None]:
    def read(entry: HostEntry, port: str) -> float | None:
        risen = entry.counter_changes.get(port)
        return None if risen is None else sum(rise for name, rise in risen.items() if kind_of(name) == kind)

    return read


def _downs(entry: HostEntry, port: str) -> float | None:
    before: float | None = entry.links.get(port, {}).get("downs")
    risen = entry.counter_changes.get(port, {})
    # Several counters may count the same event.
    during = max((rise for name, rise in risen.items() if WENT_DOWN.search(name)), default=0)
    return (before or 0) + during if during else before


def _counted(title: str, heading: str, about: str) -> Subject:
    return Subject(title=title, heading=heading, about=about, low="more than others have")


COUNTS = {
    "link_errors": Count(
        subject=_counted("Physical errors", "Errors", "How many each port counted under load."),
        checks=["link_errors"],
        read=_risen("physical"),
    ),
    "link_flaps": Count(
        subject=_counted("Link flaps", "Flaps", "How often each link has gone down since its host booted."),
        checks=["link_flaps", "link_errors"],
        read=_downs,
    ),
    "packet_loss": Count(
        subject=_counted("Lost packets", "Lost", "How many each port dropped or sent again under load."),
        checks=["packet_loss"],
        read=_risen("loss"),
    ),
    "bit_errors": Count(
        subject=_counted("Bit-error rate", "Bit errors", "Each link's rate after correction."),
        checks=["bit_errors"],
        read=lambda entry, port: entry.links.get(port, {}).get("ber"),
    ),
}


def heat_maps(
    results: Mapping[str, Sequence[Figure]], hosts: Mapping[str, HostEntry], troubles: Sequence[ReportedFinding]
) -> list[dict[str, Any]]:
    """Return the heat maps. Those that show a failure come first, then those that show a warning."""
    ports = {host: data_ports(entry) for host, entry in hosts.items()}
    maps = []
    for test, subject in FIGURES.items():
        if results.get(test):
            cells, notes = _figure_cells(subject, results[test], hosts, ports)
            maps.append(_heat_map(test, subject, cells, ports, notes=notes))
    for name, count in COUNTS.items():
        own = [each for each in troubles if each.check in count.checks and each.status != "skipped"]
        if own:
            maps.append(_heat_map(name, count.subject, _count_cells(count, own, hosts, ports), ports, notes={}))
    drawn = [each for each in maps if each["is_always_drawn"] or each["shades"] & {"fail", "warn", "low"}]
    drawn.sort(key=lambda each: ("fail" not in each["shades"], "warn" not in each["shades"]))
    return [each | {"shades": sorted(each["shades"])} for each in drawn]


def _heat_map(
    name: str, subject: Subject, cells: Mapping[Place, Cell], ports: Ports, *, notes: Mapping[str, str]
) -> dict[str, Any]:
    """Return one map's data. `cells` is in the order of the hosts and their ports, and `notes` is by cluster."""
    rows = []
    for host, own in ports.items():
        rows.append([cells.get((host, port)) or ("down" if own[port].trouble else "none", None) for port in own])
    shades = {cell[0] for cell in cells.values()}
    return {**vars(subject), "test": name, "notes": notes, "cells": rows, "shades": shades}


def _figure_cells(
    subject: Subject, results: Sequence[Figure], hosts: Mapping[str, HostEntry], ports: Ports
) -> tuple[dict[Place, Any], dict[str, str]]:
    """Shade each port against those of its own cluster and rate. The cell of a port that fails has its limit too."""
    alike = defaultdict(list)
    for result in results:
        port = ports[str(result.host)].get(str(result.device))
        alike[hosts[str(result.host)].cluster or "", port and port.rate_gbit_s].append(result)

    cells: dict[Place, Any] = {}
    medians = defaultdict(list)
    limits: dict[str, set[float]] = defaultdict(set)
    for (cluster, _), own in alike.items():
        median = statistics.median([each.value for each in own if each.value] or [0])
        medians[cluster].append(float(f"{median:.3g}"))
        limits[cluster].update(each.limit for each in own if each.limit)
        for result in own:
            cells[result.host, result.device] = _figure_cell(result, median, subject.low_share)
    notes = {name: f"Median {span(medians[name])}, limit {span(limits[name]) or 'none'}." for name in medians}
    return cells, notes


def _figure_cell(result: Figure, median: float, low_share: float) -> tuple[Any, ...]:
    value = result.value
    if result.status in ("fail", "warn"):
        return result.status, value, result.limit
    if value is None:
        return "none", None
    shortfall = median - value if result.higher_is_better else value - median
    return ("low" if shortfall > low_share * median else "pass"), value


def _count_cells(
    count: Count, findings: Sequence[ReportedFinding], hosts: Mapping[str, HostEntry], ports: Ports
) -> dict[Place, Cell]:
    values = {}
    for host, own in ports.items():
        for port in own:
            if (value := count.read(hosts[host], port)) is not None:
                values[host, port] = value
    # Setting an interface up takes its link down once, and a sound cable has its own least error rate.
    usual = min(values.values(), default=0)
    is_uniform = len(set(values.values())) == 1
    cells: dict[Place, Cell] = {place: ("low" if value > usual else "pass", value) for place, value in values.items()}
    for finding in sorted(findings, key=lambda each: each.status == "fail"):
        is_own_check = finding.check == count.checks[0]
        for place in values.keys() & set(_places_in(finding, ports)):
            if values[place] > usual or (is_own_check and values[place] and (is_uniform or finding.device)):
                cells[place] = "fail" if finding.status == "fail" else "warn", values[place]
    return cells


def _places_in(finding: ReportedFinding, ports: Ports) -> Iterator[Place]:
    """Yield the ports that a finding may be about."""
    for host in finding.concerned_hosts:
        for name, port in ports.get(host, {}).items():
            if finding.device in (None, name) and finding.switch in (None, port.switch):
                yield host, name


def blocks(hosts: Mapping[str, HostEntry]) -> list[list[int]]:
    """Return the blocks of hosts that share their leaves, by their places in the report. A long block is split."""
    groups: dict[tuple[str, str], list[int]] = {}
    first_leaf: dict[str, str] = {}
    for place, entry in enumerate(hosts.values()):
        leaves = [leaf for port in data_ports(entry) if (leaf := leaf_of(entry, port))]
        groups.setdefault((entry.cluster or "", _group_of(leaves, first_leaf)), []).append(place)

    found = []
    for key in sorted(groups, key=lambda key: (key[0], natural_order(key[1]))):
        members = groups[key]
        found += [members[start : start + HOSTS_IN_A_BLOCK] for start in range(0, len(members), HOSTS_IN_A_BLOCK)]
    return found


def _group_of(leaves: Sequence[str], first_leaf: dict[str, str]) -> str:
    """Return the group that most of a host's leaves are in, despite a stray cable.

    A group is named by its first leaf.
    """
    if not leaves:
        return ""
    votes = Counter(first_leaf.get(leaf) for leaf in leaves)
    group = votes.most_common(1)[0][0] or next(leaf for leaf in leaves if leaf not in first_leaf)
    for leaf in leaves:
        first_leaf.setdefault(leaf, group)
    return group
