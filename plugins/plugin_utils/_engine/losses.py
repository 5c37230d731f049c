"""Say why a tenant has lost a host, which only its scheduler knows."""

from __future__ import annotations

from dataclasses import replace

from .._allocation.allocation import Allocation
from .._core.checks.run import RunCheck
from .._core.findings import LayerFinding
from .._verify.ledger import Ledger


def explain_losses(ledger: Ledger, allocation: Allocation) -> None:
    losses = {}
    for index, (_, finding) in enumerate(ledger.entries):
        place = allocation.places.get(finding.host or "")
        # A pod or step that never worked has its cause already.
        if place and not place.trouble and finding.check in (RunCheck.HOST_REACHABLE, RunCheck.TASK):
            losses[index] = str(finding.host)
    causes = allocation.why_gone(set(losses.values())) if losses else {}
    for index, host in losses.items():
        layer, finding = ledger.entries[index]
        if host in causes:
            finding = replace(
                finding, check=RunCheck.HOST_REACHABLE, summary=f"It was lost in mid-run: {causes[host]}."
            )
        if finding.check is RunCheck.HOST_REACHABLE:
            ledger.entries[index] = LayerFinding(layer, replace(finding, remedy=allocation.remedy))
