"""Judge a node's live IOMMU and ACS, and compare them with what was staged for it."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._model.boot import BootFacts
from ...module_utils._model.pcie import Machine
from .._core import subjects
from .._core.checks.platform import PlatformCheck
from .._core.findings import Finding
from .._core.vocabulary import Status
from .._core.words import listing
from .pcie_paths import PeerPaths
from .pcie_plan import ACS_OPTION

NOTHING_STAGED = BootFacts()


def awaiting_reboot(boot: BootFacts) -> list[str]:
    """Return the staged changes that the running kernel lacks, in words."""
    return [f"add {option}" for option in _waiting(boot)] + [f"drop {option}" for option in boot.withdrawn]


def live_findings(host: str, paths: PeerPaths, boot: BootFacts, acs_obstacle: str | None) -> Iterator[Finding]:
    yield iommu_finding(host, paths, boot)
    yield from acs_findings(host, paths, boot, acs_obstacle)


def iommu_finding(host: str, paths: PeerPaths, boot: BootFacts = NOTHING_STAGED) -> Finding:
    status, summary, remedy = _iommu_verdict(paths)
    wanted = boot.staged.iommu
    if wanted and paths.iommu not in (wanted, None):
        if any(not option.startswith(ACS_OPTION) for option in _waiting(boot)):
            remedy = f"It goes to {wanted} at the next boot."
        else:
            # With the IOMMU off in the firmware, peer traffic is as free as in passthrough mode.
            status = "fail" if paths.iommu == "translating" else "warn"
            summary = f"The kernel has the arguments for {wanted}, but the IOMMU is {paths.iommu}."
            remedy = "Check the firmware's VT-d or AMD-Vi setting, and read /proc/cmdline for a later argument."
    return _finding(PlatformCheck.IOMMU, host, status, summary, remedy)


def acs_findings(
    host: str, paths: PeerPaths, boot: BootFacts = NOTHING_STAGED, obstacle: str | None = None
) -> Iterator[Finding]:
    """Yield the findings on ACS. `obstacle` says why it could not be cleared on the running node."""
    if not paths.crossed:
        yield _finding(PlatformCheck.ACS, host, "skipped", "No GPU here has a peer GPU or RDMA port on PCIe.")
    elif not paths.redirecting and not paths.unreadable:
        yield _finding(PlatformCheck.ACS, host, "pass", "No bridge redirects traffic between a GPU and its peers.")
    if paths.unreadable:
        summary = f"ACS is unknown on {listing(paths.unreadable)}: the config space cannot be read."
        yield _finding(PlatformCheck.ACS, host, "warn", summary, "Run as root, outside any container.")
    for bridge in paths.redirecting:
        status: Status = "warn"
        if bridge not in boot.staged.bridges:
            remedy = _how_to_clear_acs(paths.facts.machine)
        elif any(option.startswith(ACS_OPTION) for option in _waiting(boot)):
            why = f" It could not be cleared now: {obstacle}." if obstacle else ""
            remedy = f"It is cleared at the next boot.{why}"
        else:
            status, remedy = "fail", "The kernel was told to clear it and did not. Turn ACS off in the firmware."
        yield Finding(
            check=PlatformCheck.ACS,
            status=status,
            subject=subjects.Device(host, bridge),
            summary="ACS on this bridge sends traffic between a GPU and its peers up through the CPU.",
            remedy=remedy,
        )


def reboot_finding(host: str, boot: BootFacts, rebooted: bool, held_back: str | None) -> Finding | None:
    changes = "; ".join(awaiting_reboot(boot))
    if rebooted and changes:
        summary = f"It was rebooted, but its kernel did not take the changes: {changes}."
        remedy = "See which boot entry it starts: it is not one that we changed."
        return _finding(PlatformCheck.REBOOT, host, "fail", summary, remedy)
    if rebooted:
        return _finding(PlatformCheck.REBOOT, host, "pass", "It was rebooted, and runs with the staged arguments.")
    if not changes:
        return None
    summary, remedy = f"A reboot is pending, to {changes}.", "Reboot it, or run with gpu_pcie_reboot: true."
    if held_back:
        summary, remedy = f"{summary} It was not rebooted: {held_back}.", "Run again when that is over."
    return _finding(PlatformCheck.REBOOT, host, "warn", summary, remedy)


def _waiting(boot: BootFacts) -> list[str]:
    return [option for option in boot.staged.options if option not in boot.running]


def _iommu_verdict(paths: PeerPaths) -> tuple[Status, str, str | None]:
    """Return the status, summary and remedy for the IOMMU's present mode."""
    if paths.iommu is None:
        return "skipped", "It has no GPU.", None
    if paths.iommu == "off":
        return "pass", "The IOMMU is off.", None
    if paths.iommu == "passthrough":
        return "pass", "The IOMMU is in passthrough mode.", None
    if paths.iommu == "unknown":
        summary = "The IOMMU is on, but its groups are neither translating nor in passthrough mode, or do not say."
        return "warn", summary, "Read /sys/bus/pci/devices/*/iommu_group/type."
    if paths.facts.machine.cpu_maker == "arm":
        return "pass", "The IOMMU is translating, as Grace needs.", None
    if not paths.crossed:
        return "pass", "The IOMMU is translating, but the only GPU has no peer.", None
    summary = "The IOMMU is translating, under which PCIe copies between a GPU and its peers can crawl or hang."
    return "warn", summary, "Set gpu_pcie_iommu: passthrough, and reboot."


def _how_to_clear_acs(machine: Machine) -> str:
    if machine.guest or machine.passed_through:
        return "Virtual machines need ACS. Turn on ATS in the adapters instead (mlxconfig, ATS_ENABLED)."
    if machine.cpu_maker == "arm":
        return "Grace needs ACS partly on. Check it with `rdma_topo check`."
    return "Set gpu_pcie_acs: off."


def _finding(check: PlatformCheck, host: str, status: Status, summary: str, remedy: str | None = None) -> Finding:
    return Finding(check=check, status=status, subject=subjects.Host(host), summary=summary, remedy=remedy)
