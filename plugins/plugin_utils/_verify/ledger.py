"""What a run has found and measured so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._core import subjects
from .._core.checks.check import Check
from .._core.checks.gpu_compute import ComputeCheck
from .._core.checks.jobs import JobCheck
from .._core.checks.platform import PlatformCheck
from .._core.checks.run import RunCheck
from .._core.findings import Finding, LayerFinding
from .._core.vocabulary import Layer, Status

# A host that fails only these checks would not spoil its partners' results.
HARMLESS_CHECKS = (
    RunCheck.TOOL,
    PlatformCheck.VERSION,
    JobCheck.SSH,
    RunCheck.BASELINE,
    RunCheck.BUSY,
    RunCheck.NOT_MEASURED,
    ComputeCheck.UNTESTED,
)
NOT_MEASURING_CHECKS = (RunCheck.LEFT_OUT, RunCheck.NOT_MEASURED, ComputeCheck.UNTESTED)


@dataclass
class Figure:
    """One part's result in one test. A baseline is compared figure by figure."""

    test: str
    layer: Layer
    # This is None for a figure that is about all the hosts that took part in the layer.
    host: str | None
    device: str | None
    value: float | None
    unit: str
    limit: float | None
    status: Status
    # Two figures are compared only if their contexts are equal. The context includes the `tool` that measured.
    context: dict[str, Any] = field(default_factory=dict)
    higher_is_better: bool = True
    details: dict[str, Any] = field(default_factory=dict)
    # The baseline's value for this figure.
    reference: float | None = None


@dataclass(frozen=True, kw_only=True)
class Gap:
    """Hosts that a layer could not measure, through no fault of their own."""

    layer: Layer
    hosts: Sequence[str]
    summary: str
    remedy: str


@dataclass
class Ledger:
    entries: list[LayerFinding] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    measurements: list[dict[str, Any]] = field(default_factory=list)
    # What was found on borrowed partners. The gate compares with it, and the report leaves it out.
    of_partners: list[Finding] = field(default_factory=list)
    # The gaps become findings when the run ends, and fail it only if nothing else has.
    gaps: list[Gap] = field(default_factory=list)
    # More keys for each host's entry, and for the coverage of each layer.
    details: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    coverage: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    # For each layer, the hosts that it began on, and the hosts to which it does not apply.
    entered: dict[Layer, set[str]] = field(default_factory=lambda: defaultdict(set))
    exempt: dict[Layer, set[str]] = field(default_factory=lambda: defaultdict(set))
    # The layers for which a host lacks a tool. One finding may speak for several of them.
    lacking_tools: set[Layer] = field(default_factory=set)
    # The layer `fabric` found that the rails cannot be used from the hosts, so no later test may send over them.
    rails_are_beyond_reach: bool = False

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(entry.finding for entry in self.entries)

    @property
    def troubles(self) -> list[LayerFinding]:
        """Return the entries that did not pass. In a large cluster they are a few among a hundred thousand."""
        return [entry for entry in self.entries if entry.finding.status != "pass"]

    @property
    def has_failed(self) -> bool:
        return any(entry.finding.status == "fail" for entry in self.entries)

    def add(self, layer: Layer, findings: Iterable[Finding]) -> None:
        self.entries += [LayerFinding(layer, finding) for finding in findings]

    def skip(self, layer: Layer, reason: str, host: str | None = None, check: Check = RunCheck.APPLIES) -> None:
        subject = subjects.Host(host) if host else subjects.Fleet()
        self.add(layer, [Finding(check=check, status="skipped", subject=subject, summary=reason)])

    def enter(self, layer: Layer, hosts: Iterable[str]) -> None:
        self.entered[layer].update(hosts)
        self.coverage[layer]["hosts"] = len(self.entered[layer])

    def faults(self) -> list[LayerFinding]:
        failures = [entry for entry in self.entries if entry.finding.status == "fail"]
        # A failure that only says what could not be read does not slow a partner either.
        return [each for each in failures if each.finding.check not in HARMLESS_CHECKS and not each.finding.not_covered]

    def measured(self, layer: Layer) -> set[str]:
        """Return the hosts that the layer has a figure for and fully measured. `platform` needs no figures."""
        hosts = set(self.entered[layer])
        if not hosts:
            return hosts
        with_figures = {figure.host for figure in self.figures if figure.layer == layer}
        if layer != "platform" and None not in with_figures:
            hosts &= with_figures
        for listed_in, finding in self.troubles:
            if listed_in == layer and finding.check in NOT_MEASURING_CHECKS:
                hosts -= {finding.host, *finding.hosts}
        return hosts
