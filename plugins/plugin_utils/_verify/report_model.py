"""The report of a verification. Each field is a key of verify.json, and docs/reports.md says what they mean."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .._core.report import REPORT_FORMAT, Verdict, verdict_of
from .._core.reported_finding import ReportedFinding
from .._core.version import collection_version
from .._core.vocabulary import Disposition, Layer, Status
from .ledger import Figure

KIND = "verify"
HostStatus = Literal["pass", "fail", "unverified"]
# The JSON leaves these keys out where they are None.
RARE_HOST_KEYS = ("cluster", "options", "owed", "tenancy", "proven_settings", "removed_settings")
RARE_REPORT_KEYS = ("started", "baseline", "clusters", "inventory")


@dataclass(frozen=True, kw_only=True)
class PortEntry:
    state: str | None = None
    link_layer: str | None = None
    rail: int | None = None
    rate_gbit_s: float | None = None
    trouble: str | None = None
    switch: str | None = None
    switch_port: str | None = None
    adapter_guid: str | None = None
    # An InfiniBand port has a GUID, and an Ethernet port has the next two fields instead.
    guid: str | None = None
    netdev: str | None = None
    address: str | None = None
    pci_address: str | None = None
    pcie_gt_s: float | None = None
    pcie_width: int | None = None


@dataclass(frozen=True, kw_only=True)
class GpuEntry:
    address: str
    model: str | None
    serial: str | None
    vbios: str | None
    uuid: str | None
    numa_node: int | None
    # The rails that have no nearer GPU, with their distance.
    rails: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class HostEntry:
    """One host's entry in the report. The defaults describe a host that could not be read."""

    status: HostStatus = "unverified"
    disposition: Disposition = "untested"
    passed_layers: Sequence[Layer] = field(default_factory=list)
    interface: str | None = None
    address: str | None = None
    speed_gbit_s: float | None = None
    switch: str | None = None
    switch_port: str | None = None
    transport: str | None = None
    hcas: Sequence[str] = field(default_factory=list)
    hostname: str | None = None
    addresses: Sequence[str] = field(default_factory=list)
    system_uuid: str | None = None
    booted: str | None = None
    nvlink_clique: str | None = None
    versions: Mapping[str, str | None] = field(default_factory=dict)
    firmware: Mapping[str, str | None] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    gpudirect: str | None = None
    iommu: str | None = None
    acs_redirecting_bridges: Sequence[str] = field(default_factory=list)
    ports: Mapping[str, PortEntry] = field(default_factory=dict)
    gpus: Sequence[GpuEntry] = field(default_factory=list)
    chassis: Mapping[str, Any] = field(default_factory=dict)
    candidates: Sequence[Mapping[str, Any]] = field(default_factory=list)
    rdma_candidates: Sequence[Mapping[str, Any]] = field(default_factory=list)
    cluster: str | None = None
    # The host's options that differ from the run's.
    options: Mapping[str, Any] | None = None
    owed: Sequence[str] | None = None
    tenancy: str | None = None
    proven_settings: Mapping[str, str] | None = None
    removed_settings: Sequence[str] | None = None
    # What the layers have noted about the host. In the JSON these keys stand beside the others.
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def counter_changes(self) -> Mapping[str, Mapping[str, int]]:
        """Return how far each counter rose, by device."""
        rises: Mapping[str, Mapping[str, int]] = self.details.get("counter_changes", {})
        return rises

    @property
    def links(self) -> Mapping[str, Mapping[str, Any]]:
        links: Mapping[str, Mapping[str, Any]] = self.details.get("links", {})
        return links

    @property
    def inferred_switches(self) -> Mapping[str, str]:
        leaves: Mapping[str, str] = self.details.get("inferred_switches", {})
        return leaves

    def as_json(self) -> dict[str, Any]:
        keys = _without_none(vars(self), RARE_HOST_KEYS)
        keys["ports"] = {name: dict(vars(port)) for name, port in self.ports.items()}
        keys["gpus"] = [dict(vars(gpu)) for gpu in self.gpus]
        keys.update(keys.pop("details"))
        return keys


@dataclass(frozen=True, kw_only=True)
class Coverage:
    hosts: int = 0
    rounds: int = 0
    # How far the network was proven, as in provision.json.
    plan: Mapping[str, Any] = field(default_factory=dict)
    # Each layer says in keys of its own what it covered.
    layers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class VerifyReport:
    finished: bool = True
    started: str | None = None
    time: str
    version: str = field(default_factory=collection_version)
    hosts: Mapping[str, HostEntry] = field(default_factory=dict)
    findings: Sequence[ReportedFinding] = ()
    layers: Mapping[Layer, Status] = field(default_factory=dict)
    not_covered: Sequence[str] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    options: Mapping[str, Any] = field(default_factory=dict)
    partners: Sequence[str] = field(default_factory=list)
    inventory: Sequence[str] | None = None
    results: Sequence[Figure] = ()
    measurements: Sequence[Mapping[str, Any]] = field(default_factory=list)
    # The figures that a later run compares with, where they are not this run's own.
    references: Mapping[str, Any] = field(default_factory=dict)
    baseline: Mapping[str, Any] | None = None
    # Each cluster's own report, where the hosts name their clusters.
    clusters: Mapping[str, VerifyReport] | None = None

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.findings)

    @property
    def failing_layer(self) -> Layer | None:
        return next((layer for layer, status in self.layers.items() if status == "fail"), None)

    @property
    def troubles(self) -> list[ReportedFinding]:
        """Return the findings that did not pass."""
        return [finding for finding in self.findings if finding.status != "pass"]

    def as_json(self, earlier: Converted | None = None) -> dict[str, Any]:
        """Return the keys of verify.json. The hosts and findings that `earlier` has too are not converted again."""
        keys = {"format": REPORT_FORMAT, "kind": KIND, **self._summary()}
        keys |= _without_none(vars(self), RARE_REPORT_KEYS) | keys
        earlier = earlier or Converted(VerifyReport(time=self.time), {"hosts": {}, "findings": []})
        keys["hosts"] = earlier.hosts_as_json(self.hosts)
        keys["findings"] = earlier.findings_as_json(self.findings)
        keys["results"] = list(map(vars, self.results))
        if self.clusters:
            keys["clusters"] = {name: report._summary() for name, report in self.clusters.items()}
        return keys

    def _summary(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "failing_layer": self.failing_layer,
            "layers": self.layers,
            "coverage": dict(vars(self.coverage)),
            "options": self.options,
        }


@dataclass(frozen=True)
class Converted:
    """A report with its JSON. A large cluster's takes seconds to make, and fleet.json and the history amend little."""

    report: VerifyReport
    keys: Mapping[str, Any]

    def hosts_as_json(self, hosts: Mapping[str, HostEntry]) -> dict[str, Any]:
        own, known = self.report.hosts, self.keys["hosts"]
        return {name: known[name] if entry is own.get(name) else entry.as_json() for name, entry in hosts.items()}

    def findings_as_json(self, findings: Sequence[ReportedFinding]) -> list[Any]:
        """Return the findings as JSON. Those that pass come last and stay as they are, so matching starts there."""
        known = zip(reversed(self.report.findings), reversed(self.keys["findings"]))
        converted = []
        for finding in reversed(findings):
            own, keys = next(known, (None, None))
            converted.append(keys if finding is own else finding.as_json())
        return converted[::-1]


def _without_none(keys: Mapping[str, Any], rare: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in keys.items() if value is not None or name not in rare}
