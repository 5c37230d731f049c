"""Recognise RoCE rails that cannot be measured from the hosts, because their addresses exist only in pods."""

from __future__ import annotations

from ...._core import subjects
from ...._core.checks.run import RunCheck
from ...._core.findings import Finding
from ...._core.words import in_order, listing
from ...blame.readings import Readings
from ...fleet import Fleet

# A dead port, or a dead switch on one of several rails, silences fewer of the pairs than this.
SILENT_SHARE = 1 / 3


def beyond_reach(fleet: Fleet, readings: Readings) -> Finding | None:
    """Return a finding if the first rounds show that the ports' link-local addresses do not reach each other.

    Such addresses work within one layer-2 network, and no router passes them on.
    """
    if not all(fleet.hosts[part.host].rails_by_name[str(part.device)].lacks_address for part in readings.parts):
        return None
    trials = readings.trials()
    silent = [trial for trial in trials if trial.reading.error and not trial.reading.culprit]
    if not silent or len(silent) < SILENT_SHARE * len(trials):
        return None
    in_every_silent_pair = set.intersection(*({end.host for end in trial.ends} for trial in silent))
    if in_every_silent_pair and len(silent) < len(trials):
        # One host would explain it, and the retests can tell.
        return None
    return Finding(
        check=RunCheck.NOT_MEASURED,
        status="fail",
        subject=subjects.Group(in_order(part.host for part in readings.parts)),
        summary=f"The rails {listing(str(part.device) for part in readings.parts)} have no IP address on the hosts, "
        f"and {len(silent)} of {len(trials)} tests between them carried nothing. A routed fabric gives that result "
        "whether or not it is sound.",
        remedy="Verify from pods that have the rails' addresses, with gpufabric_pod_template, or give the ports "
        "addresses on the hosts.",
    )
