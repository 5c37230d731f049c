"""What a test's findings say, and the phrases that they have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._core import subjects
from ..._core.checks.check import Check
from ..._core.findings import Finding
from ..._core.vocabulary import FaultKind, Layer, Status
from ..._core.words import in_order, listing
from .explain import Trial
from .parts import Pair, Part, Reading

DECLARE_SWITCHES = "To have the switch named, say where the ports are cabled in gpufabric_switches."


@dataclass(frozen=True)
class Wording:
    check: Check
    layer: Layer
    unit: str
    # What to do about one part, a path between two, and many at once.
    part_remedy: Callable[[Part], str]
    path_remedy: str
    fleet_remedy: str
    commands: Callable[[Pair], list[str]]
    context: Callable[[Part], dict[str, Any]]
    # The status of a figure that misses its limit. An error always fails.
    missed: Callable[[Part], Status] = lambda _: "fail"
    # For some parts, a threshold above the limit under which they get a warning.
    warn_under: dict[Part, float] = field(default_factory=dict)
    # What else is known about a part that fails.
    aside: Callable[[Part], str] = lambda _: ""
    # This opens each summary, where one check covers several tests.
    subject: str = ""
    # Whether a part that fails here fails the plain test of the fabric too. Its finding then goes in that layer.
    is_fabric_fault: Callable[[Part], bool] = lambda _: False


class Writer:
    """A builder of one test's findings from its trials."""

    def __init__(self, wording: Wording) -> None:
        self.wording = wording

    def severity(self, trials: Sequence[Trial[Part]], part: Part | None = None) -> Status:
        for trial in trials:
            if trial.reading.error or self.wording.missed(part or trial.reading.source) == "fail":
                return "fail"
        return "warn"

    def figure(self, trial: Trial[Part]) -> str:
        if trial.reading.value is None:
            return "No result"
        return f"{trial.reading.value:.4g} {self.wording.unit}"

    def sentence(self, trial: Trial[Part], part: Part | None = None) -> str:
        """Return a sentence on what the trial gave against the limit, and between which parts."""
        reading, limit = trial.reading, _limit(trial.reading, part)
        outcome = reading.error or f"{self.figure(trial)}, limit {limit or 0:.4g} ({(part or reading.source).basis})"
        if reading.culprit:
            return f"{outcome.rstrip('. ')}."
        return f"{outcome.rstrip('. ')}, from {reading.source.label} to {reading.target.label}."

    def finding(
        self,
        trial: Trial[Part],
        *,
        status: Status,
        subject: subjects.Subject,
        summary: str,
        remedy: str | None = None,
        part: Part | None = None,
        check: Check | None = None,
        fault_kind: FaultKind | None = None,
        misses: int = 1,
        partners: int = 0,
    ) -> Finding:
        limit, reading = _limit(trial.reading, part), trial.reading
        is_worth_repeating = status == "fail" or (status == "warn" and limit is not None)
        return Finding(
            check=check or self.wording.check,
            status=status,
            subject=subject,
            summary=self.wording.subject + summary,
            remedy=reading.remedy or remedy,
            fault_kind="configuration" if reading.evidence.kind in ("job", "read") else fault_kind,
            measured=trial.reading.value,
            limit=limit,
            unit=self.wording.unit,
            basis=(part or trial.reading.source).basis,
            commands=self.wording.commands(reading.pair) if is_worth_repeating else (),
            evidence=reading.evidence.repeated(misses=misses, partners=partners) if status != "pass" else None,
        )


def _limit(reading: Reading, part: Part | None) -> float | None:
    """Return the part's limit or, without a part, the limit of the pair's slower end."""
    return (part or min(reading.pair, key=lambda end: end.limit or 0)).limit


def ports_text(parts: Sequence[Part]) -> str:
    devices, hosts = listing(filter(None, (part.device for part in parts))), listing(hosts_of(parts))
    return f"{devices} of {hosts}" if devices else hosts


def leaf_name(part: Part) -> str:
    return part.switch or str(part.leaf)


def leaf_subject(parts: Sequence[Part]) -> subjects.Subject:
    """Return the leaf as a finding's subject. An inferred leaf is a path, because we made up its name."""
    name = parts[0].switch
    return subjects.Switch(name, hosts_of(parts)) if name else subjects.Path(hosts_of(parts))


def hosts_of(parts: Iterable[Part]) -> list[str]:
    return in_order(part.host for part in parts)
