"""Hosts from outside the play that are borrowed to test those in it. They are measured, but not judged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from .._core import subjects
from .._core.checks.run import RunCheck
from .._core.findings import Finding, LayerFinding
from .._core.vocabulary import Disposition, Layer
from .._core.words import listing
from .run.session import Session

# With three partners, one that turns out bad is outvoted.
WANTED_PARTNERS = 3
# Hosts are asked one after another, so the search must end on a fleet that is all busy.
MOST_HOSTS_ASKED = 24


def partner_candidates(
    inventory: Sequence[str], *, matching: Collection[str], own: Collection[str], last: Mapping[str, Disposition]
) -> list[str]:
    """Return the hosts that may be asked to be partners, best first.

    Hosts that were last `ok` come first, and then the nearest in the inventory, which are likely to share a switch.
    """
    places = {name: place for place, name in enumerate(inventory)}
    anchor = min(places[name] for name in own)
    usable = [name for name in matching if name not in own and last.get(name) not in ("faulty", "suspect")]
    usable.sort(key=lambda name: (last.get(name) != "ok", abs(places[name] - anchor), places[name]))
    return usable[:MOST_HOSTS_ASKED]


def no_partner_finding(hosts: Sequence[str], *, pattern: str, refused: Mapping[str, str]) -> Finding:
    """Return the failure for a run that found no partner. `refused` says why each host that was asked would not do."""
    by_reason = defaultdict(list)
    for name, reason in refused.items():
        by_reason[reason].append(name)
    reasons = "; ".join(f"{listing(names)}: {reason}" for reason, names in by_reason.items())
    return Finding(
        check=RunCheck.PARTNER,
        status="fail",
        subject=subjects.Group(hosts),
        summary=f"No partner could be borrowed from {pattern}. {reasons or 'It holds no other sound host'}.",
        remedy="Run again when some are idle, or widen fabric_verify_partners.",
    )


def leave_partners_out(session: Session, partners: Collection[str]) -> None:
    """Take the partners out of the results, once everything is measured.

    A partner's own failure becomes a warning, because this run does not judge it.
    """
    ledger, kept = session.ledger, []
    failed: dict[str, tuple[Layer, Finding]] = {}
    for layer, finding in ledger.entries:
        named = finding.concerned_hosts
        if not named or any(name not in partners for name in named):
            kept.append(LayerFinding(layer, finding))
            continue
        ledger.of_partners.append(finding)
        if finding.status == "fail":
            failed.setdefault(listing(named), (layer, finding))
    for names, (layer, finding) in failed.items():
        warning = Finding(
            check=RunCheck.PARTNER,
            status="warn",
            subject=subjects.Fleet(),
            summary=f"Among the partners, {names} did not pass: {finding.summary}",
            remedy="Verify that in a run of its own.",
        )
        kept.append(LayerFinding(layer, warning))

    ledger.entries = kept
    ledger.figures = [figure for figure in ledger.figures if figure.host not in partners]
    session.fleet.names = [name for name in session.fleet.names if name not in partners]
