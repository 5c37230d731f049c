"""The role gpu_pcie: what to report about a node's IOMMU, ACS and reboot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._model.boot import BootFacts, Staged
from ...module_utils._model.pcie import PcieSurvey
from .._core import subjects
from .._core.checks.platform import PlatformCheck
from .._core.checks.run import RunCheck
from .._core.findings import Finding, Outcome
from .._core.words import listing
from .pcie_findings import awaiting_reboot, live_findings, reboot_finding
from .pcie_paths import peer_paths
from .pcie_plan import PcieOptions


def pcie_outcome(
    host: str,
    *,
    options: PcieOptions,
    survey: PcieSurvey,
    rails: Sequence[str] | None,
    acs_obstacle: str | None = None,
    rebooted: bool = False,
    held_back: str | None = None,
) -> Outcome:
    """Return what to report about a node. `held_back` says why a reboot that was due did not happen."""
    paths = peer_paths(survey, rails)
    outcome = Outcome()
    if reboot := reboot_finding(host, survey.boot, rebooted, held_back):
        outcome.findings.append(reboot)
    if options.state == "present":
        outcome.findings += live_findings(host, paths, survey.boot, acs_obstacle)
    outcome.details = {
        "iommu": paths.iommu,
        "acs_redirecting_bridges": paths.redirecting,
        "reboot_pending": bool(awaiting_reboot(survey.boot)),
    }
    return outcome


def failed_outcome(finding: Finding) -> Outcome:
    return Outcome(details={"reboot_pending": False}, findings=[finding])


def lost_in_reboot(host: str, cause: str) -> Finding:
    return Finding(
        check=PlatformCheck.REBOOT,
        status="fail",
        subject=subjects.Host(host),
        summary=f"It did not come back from its reboot. {cause}",
        remedy="Open its console. To boot without our arguments, take them out in GRUB's menu with the key e.",
    )


def stopped_by(refusing: Sequence[str], *, hosts: Sequence[str]) -> Finding:
    return Finding(
        check=RunCheck.RUN,
        status="fail",
        subject=subjects.Fleet(hosts),
        summary=f"The run stopped before any change, because of {listing(refusing)}.",
        remedy="Mend that first.",
    )


def as_if_staged(survey: PcieSurvey, staged: Staged) -> PcieSurvey:
    """Return the survey as it would be if check mode had not held the change back."""
    boot: BootFacts = survey.boot
    ours = {*boot.staged.added, *boot.withdrawn}
    withdrawn = ours.intersection(boot.running).difference(staged.options)
    return replace(survey, boot=replace(boot, staged=staged, withdrawn=sorted(withdrawn)))


def dropped_arguments(before: Staged, after: Staged) -> list[str]:
    return [f"the kernel argument {option}" for option in before.added if option not in after.options]
