"""What to do with each host, which follows from the gate's rulings."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..findings import Finding
from ..vocabulary import DISPOSITIONS, Disposition


def dispositions(
    findings: Iterable[Finding], *, hosts: Collection[str], measured: Collection[str]
) -> dict[str, Disposition]:
    """Return each host's disposition in one layer. A host that the layer neither measured nor failed is left out."""
    found: dict[str, Disposition] = dict.fromkeys(measured, "ok")
    for finding in findings:
        if finding.status != "fail":
            continue
        if finding.ruling is None:
            raise LookupError(f"A failure of {finding.check} has not been through the gate.")
        if finding.ruling.disposition == "ok":
            continue
        # A failure that names no host applies to every host.
        for host in finding.concerned_hosts or hosts:
            found[host] = gravest([found.get(host, "ok"), finding.ruling.disposition])
    return found


def gravest(candidates: Iterable[Disposition]) -> Disposition:
    return min(candidates, key=DISPOSITIONS.index)
