"""Turn the result of a collective on one group into a figure and a finding."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ...._core import subjects
from ...._core.checks.check import Check
from ...._core.evidence import Evidence
from ...._core.findings import Finding
from ...._core.limit import Limit
from ...._core.vocabulary import Layer, Status
from ...._core.words import size_text
from ...bench.collectives import Collectives, Result
from ...bench.runner import Case, Group
from ...blame.findings import NO_LIMIT
from ...fleet import Host
from ...ledger import Figure

LAYER: Layer = "nccl"
UNIT = "GB/s"
RETESTS = 2
# A host or a group that meets its limit still gets a warning under this share of what comparable ones give.
LAG_SHARE = 0.92
HOST_REMEDY = "Look at the lower layers' findings for it, then at its NCCL settings, library and rank placement."
GROUP_REMEDY = "Check the switches between them, adaptive routing and flow control. On InfiniBand, run ibdiagnet."


def build_of(host: Host) -> Hashable:
    return host.gpu_model, len(host.gpu.gpus), len(host.rails)


def leaf_of(host: Host) -> str | None:
    return host.working_rails[0].switch if host.working_rails else None


def is_slow(result: Result, limit: Limit) -> bool:
    return result.value is not None and result.value < (limit.value or 0)


def fails(result: Result, limit: Limit) -> bool:
    return bool(result.error) or is_slow(result, limit)


def median(results: Sequence[Result]) -> Result:
    return sorted(results, key=lambda result: result.value or 0)[len(results) // 2]


@dataclass(frozen=True, kw_only=True)
class Judged:
    check: Check
    collectives: Collectives
    group: Group
    case: Case
    result: Result
    limit: Limit

    @property
    def status(self) -> Status:
        if fails(self.result, self.limit):
            return "fail"
        return "warn" if self.limit.value is None else "pass"

    def figure(self) -> Figure:
        return Figure(
            test=self.check.value,
            layer=LAYER,
            host=self.group[0].name if len(self.group) == 1 else None,
            device=None,
            value=self.result.value,
            unit=UNIT,
            limit=self.limit.value,
            status=self.status,
            context=self.collectives.context(self.group, self.case, self.result.size),
            details=self.result.details,
        )

    def finding(self, subject: subjects.Subject, *, lead: str, evidence: Evidence, reason: str = "") -> Finding:
        """Return the run's finding. `lead` says where it ran, and `reason` says why the subject is named."""
        failed = self.status == "fail"
        return Finding(
            check=self.check,
            status=self.status,
            subject=subject,
            summary=f"{lead}, {self.case.collective} {self._outcome()}. {reason}".rstrip(),
            remedy=self._remedy(subject),
            fault_kind=self.result.fault_kind,
            measured=self.result.value,
            limit=self.limit.value,
            unit=UNIT,
            basis=self.limit.basis,
            commands=self.collectives.commands(self.group, self.case) if failed else [],
            evidence=evidence,
        )

    def _outcome(self) -> str:
        if self.result.error:
            return f"fails: {self.result.error.rstrip('.')}"
        against = f", limit {self.limit.value:.4g}" if self.limit.value else f": {NO_LIMIT}"
        return f"gives {self.result.value:.4g} {UNIT} at {size_text(self.result.size)}{against}"

    def _remedy(self, subject: subjects.Subject) -> str | None:
        if self.status == "pass":
            return None
        if self.status == "warn":
            return "Set a limit of your own."
        return self.result.remedy or (HOST_REMEDY if isinstance(subject, subjects.Host) else GROUP_REMEDY)
