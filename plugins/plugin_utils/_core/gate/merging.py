"""Make one finding of the failures that many hosts share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .. import subjects
from ..evidence import Ruling
from ..findings import Finding
from ..vocabulary import Disposition
from ..words import counted, in_order, listing
from .sharing import Domain, DomainKind

# For each thing that hosts can share: the words that name those hosts, and what to check first.
WORDS: dict[DomainKind, tuple[str, str]] = {
    "switch": ("under {name}", "Check the switch {name} first: its power, its log and these ports' settings."),
    "inferred switch": ("that seem to share a switch", "Check the switch that they are cabled to first."),
    "rack": ("of one rack", "Check what the rack has in common first, such as its switches, power and cooling."),
    "neighbours": ("among some neighbours", "See first whether they are cabled to one switch."),
    "rail": ("of the rail {name}", "Check that rail's switches first."),
    "cluster": ("of the cluster", "Look first for what they have in common: a setting, a version or the limit."),
}


def shared_finding(domain: Domain, findings: Sequence[Finding]) -> Finding:
    who, first_step = (text.format(name=domain.name) for text in WORDS[domain.kind])
    hosts, typical = _hosts_of(findings), _typical(findings)
    subject: subjects.Subject = subjects.Group(hosts)
    disposition: Disposition = "suspect"
    if domain.kind == "cluster":
        subject = subjects.Fleet(hosts)
    elif domain.kind == "switch":
        subject = subjects.Switch(domain.name, hosts)
        # If a switch carries no traffic, nothing was learnt about the hosts behind it.
        disposition = "ok" if typical.measured or typical.grounds.kind == "device" else "untested"
    return replace(
        typical,
        subject=subject,
        summary=f"{_extent(findings)} fail alike. On {_label(typical)}: {typical.summary}",
        remedy=f"{first_step} If {typical.host} alone is left: {typical.remedy}" if typical.remedy else first_step,
        ruling=Ruling(disposition, f"Most hosts {who} share it, so no host is called faulty.", is_merged=True),
    )


def marginal_finding(findings: Sequence[Finding]) -> Finding:
    """Return one finding for all the parts that miss a limit by no more than the noise between comparable parts."""
    typical = _typical(findings)
    return replace(
        typical,
        subject=subjects.Group(_hosts_of(findings)),
        summary=f"{_extent(findings)} just miss the limit, and the rest just meet it. On {_label(typical)}: "
        f"{typical.summary}",
        remedy="Look for what holds all of them back, or see whether the limit suits this hardware.",
        ruling=Ruling("suspect", "They are within the noise of those that pass.", is_merged=True),
    )


def _hosts_of(findings: Sequence[Finding]) -> list[str]:
    return in_order(str(finding.host) for finding in findings)


def _typical(findings: Sequence[Finding]) -> Finding:
    return sorted(findings, key=lambda finding: finding.measured or 0)[(len(findings) - 1) // 2]


def _label(finding: Finding) -> str:
    return f"{finding.host} {finding.device}" if finding.device else str(finding.host)


def _extent(findings: Sequence[Finding]) -> str:
    hosts, devices = _hosts_of(findings), listing(filter(None, (finding.device for finding in findings)))
    where = f"{counted(len(hosts), 'host')} ({listing(hosts)})"
    return f"On {devices}, {where}" if devices else where
