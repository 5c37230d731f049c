"""A finding as a report lists it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import subjects
from .findings import Finding
from .vocabulary import Disposition, FaultKind, Layer, Status

# The JSON leaves these keys out where they are empty.
RARE_KEYS = ("basis", "commands", "ranks", "part", "disposition", "why", "failed_before")


# This is not frozen: a large cluster has a hundred thousand, and frozen ones take three times as long to make.
@dataclass(kw_only=True)
class ReportedFinding:
    """A finding as the JSON has it. Each field is a key, and docs/reports.md says what they mean."""

    check: str
    status: Status
    summary: str
    remedy: str | None
    host: str | None
    device: str | None
    switch: str | None
    hosts: list[str]
    fault_kind: FaultKind | None
    layer: Layer
    measured: float | None
    limit: float | None
    unit: str | None
    basis: str | None = None
    commands: Sequence[str] = ()
    ranks: Sequence[int] = ()
    part: str | None = None
    disposition: Disposition | None = None
    why: str | None = None
    # The times of the earlier runs in which the same part failed.
    failed_before: Sequence[str] = ()
    # This is None in a report whose hosts name no cluster.
    cluster: str | None = None

    @classmethod
    def of(cls, layer: Layer, finding: Finding) -> ReportedFinding:
        ruling = finding.ruling
        return cls(
            check=finding.check.value,
            status=finding.status,
            summary=finding.summary,
            remedy=finding.remedy,
            host=finding.host,
            device=finding.device,
            switch=finding.switch,
            hosts=finding.hosts,
            fault_kind=finding.fault,
            layer=layer,
            measured=finding.measured,
            limit=finding.limit,
            unit=finding.unit,
            basis=finding.basis,
            commands=list(finding.commands) if finding.commands else (),
            ranks=list(finding.ranks) if finding.ranks else (),
            part=subjects.PART_KINDS.get(type(finding.subject)) if ruling else None,
            disposition=ruling.disposition if ruling else None,
            why=ruling.why if ruling else None,
        )

    @property
    def concerned_hosts(self) -> list[str]:
        """Return the blamed host or, where none is blamed, the hosts that are involved."""
        return [self.host] if self.host else self.hosts

    def as_json(self) -> dict[str, Any]:
        keys = dict(vars(self))
        for name in RARE_KEYS:
            if not keys[name]:
                del keys[name]
        if self.cluster is None:
            del keys["cluster"]
        return keys
