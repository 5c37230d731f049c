"""Run a layer once more on some hosts, to see whether what it showed there repeats."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from .._core.findings import LayerFinding
from .fleet import Host
from .layers.layer import LoadLayer
from .ledger import Figure, Ledger
from .run.session import Session

# With three partners, every doubted host meets two that pass elsewhere.
PARTNERS = 3


def rerun(session: Session, layer: LoadLayer, hosts: Sequence[Host], *, doubted: Collection[str]) -> list[Figure]:
    """Run the layer again, and return the new figures. They and the findings about them stay out of the ledger."""
    ledger = session.ledger
    scratch = Ledger(
        entries=ledger.troubles,
        figures=[figure for figure in ledger.figures if figure.layer != layer.LAYER],
        details=defaultdict(dict, {name: dict(details) for name, details in ledger.details.items()}),
    )
    scratch.coverage[layer.LAYER]["rounds"] = ledger.coverage[layer.LAYER].get("rounds", 0)
    earlier_entries, earlier_figures = len(scratch.entries), len(scratch.figures)

    session.ledger = scratch
    try:
        layer.verify(session, _with_partners([host for host in hosts if not session.is_absent(host.name)], doubted))
    finally:
        session.ledger = ledger

    ledger.coverage[layer.LAYER]["rounds"] = scratch.coverage[layer.LAYER]["rounds"]
    ledger.measurements += [measurement | {"retest": True} for measurement in scratch.measurements]
    ledger.entries += _new_failures(scratch.entries[earlier_entries:], ledger)
    return scratch.figures[earlier_figures:]


def _with_partners(hosts: Sequence[Host], doubted: Collection[str]) -> list[Host]:
    """Return the doubted hosts and a few partners, from the same leaves if possible so that no uplink is in the way."""
    leaves = {rail.switch for host in hosts if host.name in doubted for rail in host.rails}
    others = [host for host in hosts if host.name not in doubted]
    others.sort(key=lambda host: leaves.isdisjoint(rail.switch for rail in host.rails))
    partners = set(others[:PARTNERS])
    return [host for host in hosts if host.name in doubted or host in partners]


def _new_failures(entries: Sequence[LayerFinding], ledger: Ledger) -> list[LayerFinding]:
    """Return the rerun's new failures that are not figures, such as a lost or busy host, or a GPU's own fault."""
    known = {(finding.check, finding.subject) for _, finding in ledger.troubles if finding.host}
    failures = []
    for entry in entries:
        finding = entry.finding
        is_about_a_host = finding.status == "fail" and finding.host and finding.grounds.kind != "figure"
        if is_about_a_host and (finding.check, finding.subject) not in known:
            failures.append(entry)
    return failures
