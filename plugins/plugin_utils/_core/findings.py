"""A finding, which is the result of one check, and the outcome that each role hands to the report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import subjects
from .checks.check import Check
from .checks.run import RunCheck
from .evidence import Evidence, Ruling
from .vocabulary import FaultKind, Layer, Status


class Advice(NamedTuple):
    """An NCCL setting that a finding asks for. The report leaves the finding out once the hosts have it."""

    name: str
    # This is None where any value will do, because it shows that the user has decided.
    value: str | None = None

    def is_followed_in(self, settings: Mapping[str, str]) -> bool:
        return self.name in settings and self.value in (None, settings[self.name].strip())


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    check: Check
    status: Status
    subject: subjects.Subject
    summary: str
    remedy: str | None = None
    # This is set where the evidence shows another kind of fault than the check's usual one.
    fault_kind: FaultKind | None = None
    measured: float | None = None
    limit: float | None = None
    unit: str | None = None
    # How the limit was derived, and the commands that repeat the measurement.
    basis: str | None = None
    commands: Sequence[str] = ()
    # Other hosts that saw the blamed host's fault.
    witnesses: Sequence[str] = ()
    # The global ranks of the job that the finding is about.
    ranks: Sequence[int] = ()
    advice: Advice | None = None
    # What a failure rests on, where that is not the check's usual evidence.
    evidence: Evidence | None = None
    # What the failure means for the hosts that it names. Only the gate sets it.
    ruling: Ruling | None = None
    # What the run did not cover, in a few words for the summary, such as "bit errors and optics".
    not_covered: str | None = None

    @property
    def grounds(self) -> Evidence:
        return self.evidence or self.check.about.evidence

    @property
    def host(self) -> str | None:
        return self.subject.host if isinstance(self.subject, subjects.Host) else None

    @property
    def device(self) -> str | None:
        return self.subject.device if isinstance(self.subject, subjects.Device) else None

    @property
    def switch(self) -> str | None:
        return self.subject.switch if isinstance(self.subject, subjects.Switch) else None

    @property
    def hosts(self) -> list[str]:
        """Return the hosts that are involved in the finding without being blamed."""
        return list(self.witnesses if isinstance(self.subject, subjects.Host) else self.subject.hosts)

    @property
    def concerned_hosts(self) -> list[str]:
        """Return the blamed host or, where none is blamed, the hosts that are involved."""
        return [self.host] if self.host else self.hosts

    @property
    def named_hosts(self) -> list[str]:
        """Return the blamed host, if any, and the hosts that are involved."""
        return [self.host, *self.hosts] if self.host else self.hosts

    @property
    def fault(self) -> FaultKind | None:
        """Return whether the fault is in hardware or configuration, or None when no fault was seen."""
        if self.status not in ("fail", "warn") or self.grounds.kind == "unknown":
            return None
        return self.fault_kind or self.check.about.fault_kind


class LayerFinding(NamedTuple):
    """A finding under the layer in which a report lists it."""

    layer: Layer
    finding: Finding


def in_own_layers(findings: Iterable[Finding]) -> list[LayerFinding]:
    return [LayerFinding(finding.check.about.layer, finding) for finding in findings]


@dataclass
class Outcome:
    """A role's share of one host's entry in provision.json."""

    details: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # What the role removed from the host, and the files that hold the site's text again.
    removed: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    # Keys for the top level of the report, by cluster name. One host's outcome carries them for its whole cluster.
    cluster: dict[str, dict[str, Any]] = field(default_factory=dict)


def step_failure(host: str, step: str, cause: str) -> Finding:
    """Return the finding for a step that failed on a host. `step` completes the sentence "Could not ..."."""
    return Finding(
        check=RunCheck.TASK,
        status="fail",
        subject=subjects.Host(host),
        summary=f"Could not {step}: {cause.rstrip('.')}.",
        remedy="Mend that and run again.",
    )


def dropped_from_play(host: str) -> Finding:
    return Finding(
        check=RunCheck.HOST_REACHABLE,
        status="fail",
        subject=subjects.Host(host),
        summary="It failed or became unreachable in another task of the play.",
        remedy="See Ansible's output for it.",
    )
