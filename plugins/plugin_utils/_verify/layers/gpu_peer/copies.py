"""Judge the rates of a host's copies, GPU by GPU and pair by pair."""

from __future__ import annotations

import functools
import operator
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .....module_utils._model.gpu import DriverStatus
from .....module_utils._model.gpu_links import GpuPair
from ...._core import subjects
from ...._core.checks.check import Check
from ...._core.checks.gpu_peer import GpuPeerCheck
from ...._core.evidence import FIGURE, Evidence
from ...._core.findings import Finding
from ...._core.limit import Limit
from ...._core.vocabulary import Layer, Status
from ...._core.words import counted
from ...bench.copier import Rates
from ...bench.fault import Fault
from ...fleet import Host
from ...ledger import Figure
from ...limits import from_peers
from ...run.session import Session
from ..common.gpu_links import GpuLinks

LAYER: Layer = "gpu_peer"
UNIT = "GB/s"
REMEDIES: dict[Check, str] = {
    GpuPeerCheck.HOST_COPY: "Check its PCIe link and slot, its cooling, and that no other process uses it.",
    GpuPeerCheck.PEER_COPY: "Check the GPUs' links and their cooling. On PCIe, check ACS and the IOMMU.",
}
# From one GPU to another, each by its place in the host's list of GPUs.
Cell = tuple[int, int]
BY_VALUE = operator.attrgetter("value")


@dataclass(frozen=True, kw_only=True)
class Copies:
    host: Host
    # The worse of the two ways, by GPU and by ordered pair. None is a pair without peer access.
    with_host: list[float]
    with_peer: Mapping[Cell, float | None]
    # What measured them, and how to do it again.
    tool: str
    command: str


# This is not frozen: a large cluster has a hundred thousand, and frozen ones take three times as long to make.
@dataclass(slots=True)
class _Rate:
    value: float
    limit: Limit

    @property
    def status(self) -> Status:
        if self.limit.value is None:
            return "warn"
        return "pass" if self.value >= self.limit.value else "fail"

    @property
    def share_of_limit(self) -> float:
        """Return the rate as a share of its limit. One without a limit is the worst, so no pass hides its warning."""
        return self.value / (self.limit.value or 1e9)


def judge_copies(
    session: Session,
    measured: Sequence[Copies],
    links: GpuLinks,
    states: Mapping[Host, DriverStatus],
    *,
    retest: Callable[[Sequence[Host]], Mapping[Host, Rates | Fault]],
) -> None:
    """Judge the hosts' copies. A host with a slow copy is measured again, and each copy counts with its better run."""
    # These limits are computed on demand, since formulas often cover every copy.
    like = functools.cache(lambda: _limits_from_like_copies(measured, links))
    # For each host, what its usual pair of GPUs gave among those that pass.
    peer_controls: list[float] = []

    def rate(copies: Copies) -> tuple[list[_Rate], dict[Cell, _Rate]]:
        return _host_rates(session, copies, like), _peer_rates(copies, links, like)

    def record(copies: Copies, with_host: list[_Rate], with_peer: dict[Cell, _Rate], *, runs: int) -> None:
        judge = _Judge(session, copies, states.get(copies.host) or copies.host.seen.driver)
        evidence = FIGURE.repeated(misses=runs, partners=None)
        for place, each in enumerate(with_host):
            judge.host_copy(place, each, evidence)
        judge.peer_copies(with_peer, replace(evidence, controls=peer_controls))
        if passing := [each.share_of_limit for each in with_peer.values() if each.status == "pass"]:
            peer_controls.append(statistics.median_high(passing))

    doubted = []
    for copies in measured:
        with_host, with_peer = rate(copies)
        if any(each.status == "fail" for each in (*with_host, *with_peer.values())):
            doubted.append(copies)
        else:
            record(copies, with_host, with_peer, runs=1)
    again = retest([copies.host for copies in doubted])
    for copies in doubted:
        rates = again.get(copies.host)
        better = _better_of(copies, rates) if isinstance(rates, Rates) else copies
        record(better, *rate(better), runs=1 if better is copies else 2)


def _better_of(copies: Copies, again: Rates) -> Copies:
    with_peer = {}
    for cell, value in copies.with_peer.items():
        with_peer[cell] = max(value or 0, again.with_peer.get(cell) or 0) or None
    return replace(copies, with_host=list(map(max, copies.with_host, again.with_host)), with_peer=with_peer)


def _host_rates(session: Session, copies: Copies, like: Callable[[], Mapping[Hashable, Limit]]) -> list[_Rate]:
    host, rates = copies.host, []
    for gpu, value in zip(host.gpu.gpus, copies.with_host):
        rates.append(_Rate(value, session.hardware.host_copy_limit(host, gpu.pci) or like()[_kind(copies, "host")]))
    return rates


def _kind(copies: Copies, path: str) -> Hashable:
    return copies.host.gpu_model, copies.tool, path


def _pairs(host: Host, links: GpuLinks) -> dict[Cell, GpuPair]:
    places = {gpu.pci.address: place for place, gpu in enumerate(host.gpu.gpus)}
    pairs = {}
    for pair in links.of(host).pairs:
        if pair.one in places and pair.other in places:
            one, other = places[pair.one], places[pair.other]
            pairs[one, other] = pairs[other, one] = pair
    return pairs


def _limits_from_like_copies(measured: Sequence[Copies], links: GpuLinks) -> dict[Hashable, Limit]:
    values: dict[Hashable, list[float]] = defaultdict(list)
    for copies in measured:
        values[_kind(copies, "host")] += copies.with_host
        pairs = _pairs(copies.host, links)
        for cell, value in copies.with_peer.items():
            alike = values[_kind(copies, pairs[cell].path if cell in pairs else "")]
            if value:
                alike.append(value)
    return {kind: from_peers(alike, "copies") for kind, alike in values.items()}


def _peer_rates(copies: Copies, links: GpuLinks, like: Callable[[], Mapping[Hashable, Limit]]) -> dict[Cell, _Rate]:
    host, pairs, rates = copies.host, _pairs(copies.host, links), {}
    counts = dict(zip(pairs, links.links_of_pairs(host, pairs.values())))
    by_count = {count: _pair_limit(host, count, links) for count in {0, *counts.values()}}
    for cell, value in copies.with_peer.items():
        count = counts.get(cell, 0)
        # A pair that has links, or a limit from the user, must have peer access too.
        if value or count or host.options.peer_copy_min_gbyte_s:
            limit = by_count[count] or like()[_kind(copies, pairs[cell].path if cell in pairs else "")]
            rates[cell] = _Rate(value or 0.0, limit)
    return rates


def _pair_limit(host: Host, count: int, links: GpuLinks) -> Limit | None:
    if host.options.peer_copy_min_gbyte_s:
        return Limit.from_user(host.options.peer_copy_min_gbyte_s, "peer_copy_min_gbyte_s")
    nominal, vendor = links.gbyte_s(host, count), host.gpu.vendor
    if not nominal:
        return None
    basis = f"{vendor.link_share * 100:.0f} % of the {nominal:g} GB/s of {counted(count, vendor.link_name)}"
    return Limit(round(vendor.link_share * nominal, 1), basis)


class _Judge:
    """This enters one host's findings and figures in the ledger."""

    def __init__(self, session: Session, copies: Copies, state: DriverStatus) -> None:
        self._ledger, self._copies, self._host, self._state = session.ledger, copies, copies.host, state
        self._context = {"tool": copies.tool}
        self._addresses = [gpu.pci.address for gpu in self._host.gpu.gpus]
        self._names = [f"GPU {self._host.gpu.index_of(gpu)}" for gpu in self._host.gpu.gpus]

    def host_copy(self, place: int, rate: _Rate, evidence: Evidence) -> None:
        lead = f"{self._names[place]} and host memory copy at"
        self._ledger.add(LAYER, [self._finding(GpuPeerCheck.HOST_COPY, self._addresses[place], lead, rate, evidence)])
        self._figure("host_copy", self._addresses[place], rate)

    def peer_copies(self, rates: Mapping[Cell, _Rate], evidence: Evidence) -> None:
        slow = {cell for cell, rate in rates.items() if rate.status == "fail"}
        places = range(len(self._addresses))
        matrix = []
        for source in places:
            matrix.append([self._copies.with_peer.get((source, target)) for target in places])
        self._ledger.details[self._host.name] |= {
            "gpu_pairs_gbyte_s": matrix,
            "slow_gpu_pairs": sorted(map(list, slow)),
        }
        if not rates:
            return
        self._ledger.add(LAYER, self._peer_findings(rates, slow, evidence))
        # This figure lets a baseline show that one pair has become slower.
        self._figure("slowest_peer_copy", None, min(rates.values(), key=BY_VALUE))
        rows: dict[int, list[_Rate]] = defaultdict(list)
        for (source, _), rate in rates.items():
            rows[source].append(rate)
        for source in sorted(rows):
            # The median, so that one slow peer does not lower the figure of every GPU.
            row = sorted(rows[source], key=BY_VALUE)
            self._figure("peer_copy", self._addresses[source], row[len(row) // 2])

    def _peer_findings(self, rates: Mapping[Cell, _Rate], slow: set[Cell], evidence: Evidence) -> Iterator[Finding]:
        def worst(cells: Sequence[Cell], address: str | None, lead: str) -> Finding:
            rate = min((rates[cell] for cell in cells), key=lambda rate: rate.share_of_limit)
            return self._finding(GpuPeerCheck.PEER_COPY, address, lead, rate, evidence)

        if not slow:
            yield worst(list(rates), None, f"The slowest of {counted(len(rates) // 2, 'GPU pair')} copies at")
            return
        count = len(self._addresses)
        culprits = [place for place in range(count) if _is_slow_with_every_peer(place, rates, slow)]
        if len(culprits) > count - 2 > 0:
            yield worst(sorted(slow), None, "Its GPUs are slow with all their peers: the slowest pair copies at")
            return
        for place in culprits:
            lead = f"{self._names[place]} is slow with every peer, down to"
            yield worst([cell for cell in slow if place in cell], self._addresses[place], lead)
        unexplained = {(min(cell), max(cell)) for cell in slow if not set(cell) & set(culprits)}
        for pair in sorted(unexplained):
            names = " and ".join(f"{self._names[place]} ({self._addresses[place]})" for place in pair)
            yield worst([cell for cell in slow if set(cell) == set(pair)], None, f"The pair {names} copies at")

    def _figure(self, test: str, address: str | None, rate: _Rate) -> None:
        figure = Figure(
            test=test,
            layer=LAYER,
            host=self._host.name,
            device=address,
            value=rate.value,
            unit=UNIT,
            limit=rate.limit.value,
            status=rate.status,
            context=self._context,
        )
        self._ledger.figures.append(figure)

    def _finding(self, check: Check, address: str | None, lead: str, rate: _Rate, evidence: Evidence) -> Finding:
        summary, remedy = f"{lead} {rate.value:.4g} {UNIT}", None
        commands: Sequence[str] = ()
        if rate.limit.value is None:
            summary += ": measured, no limit."
            remedy = "Set a limit of your own."
        else:
            summary += f", limit {rate.limit.value:.4g}."
        if rate.status == "fail":
            summary += self._circumstances(address)
            remedy, commands = REMEDIES[check], [self._copies.command]
        return Finding(
            check=check,
            status=rate.status,
            subject=subjects.gpu_or_host(self._host.name, address),
            summary=summary,
            remedy=remedy,
            measured=rate.value,
            limit=rate.limit.value,
            unit=UNIT,
            basis=rate.limit.basis,
            commands=commands,
            evidence=evidence,
        )

    def _circumstances(self, address: str | None) -> str:
        """Return a text with what the driver knows that could explain a slow GPU."""
        now = next((gpu for gpu in self._state.gpus if gpu.address == address), None)
        if now is None:
            return ""
        text = ""
        if now.pcie_generation:
            generation = f"generation {now.pcie_generation} of {now.pcie_max_generation}"
            text += f" PCIe link: {generation}, x{now.pcie_width} of x{now.pcie_max_width}."
        if now.pcie_replays is not None:
            before = self._host.gpu_status.get(now.address, now).pcie_replays or 0
            text += f" PCIe replays: {now.pcie_replays}, {now.pcie_replays - before} of them new."
        if now.throttles:
            text += f" Throttling: {', '.join(now.throttles)}."
        return text


def _is_slow_with_every_peer(place: int, rates: Mapping[Cell, _Rate], slow: set[Cell]) -> bool:
    """Return whether a GPU is slow with every peer, as source or as target. With one peer, that is only a slow pair."""
    for side in (0, 1):
        cells = [cell for cell in rates if cell[side] == place]
        if len(cells) > 1 and slow.issuperset(cells):
            return True
    return False
