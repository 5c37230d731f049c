"""Turn the user's wishes for the IOMMU and ACS into kernel options, or refuse them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._model.boot import MAX_COMMAND_LINE, BootFacts, Staged
from ...module_utils._model.pcie import Machine
from .._core import subjects
from .._core.checks.platform import PlatformCheck
from .._core.findings import Finding
from .._core.inputs import InputError, State, role_inputs
from .._core.words import listing
from .pcie_paths import PeerPaths

MAX_CPUS_WITHOUT_IOMMU = 255
# There is no amd_iommu=on: AMD's is on wherever the firmware offers it.
IOMMU_OPTIONS = {
    ("intel", "passthrough"): ["intel_iommu=on", "iommu=pt"],
    ("intel", "off"): ["intel_iommu=off"],
    ("amd", "passthrough"): ["iommu=pt"],
    ("amd", "off"): ["amd_iommu=off"],
    ("arm", "passthrough"): ["iommu.passthrough=1"],
}
CONTRARY_OPTIONS = {
    "passthrough": ("{}_iommu=off", "{}_iommu=force_isolation", "iommu=off", "iommu=nopt", "iommu.passthrough=0"),
    "off": ("{}_iommu=on", "{}_iommu=force_enable", "{}_iommu=force_isolation", "iommu=pt", "iommu.passthrough=1"),
}
ACS_OPTION = "pci=disable_acs_redir="
SITE_ACS_OPTIONS = (ACS_OPTION, "pci=config_acs=")


@dataclass(frozen=True)
class PcieOptions:
    state: State = "present"
    iommu: str | None = None
    acs_off: bool = False
    overrides: list[str] = field(default_factory=list)
    reboot: bool = False
    batch_size: int = 1
    reboot_timeout_seconds: int = 1800
    # Whether the boot loader may have to change.
    manages: bool = False


@dataclass(frozen=True)
class PciePlan:
    # This is None when the node is to be left as it is.
    staged: Staged | None = None
    acs: dict[str, int] = field(default_factory=dict)
    refusals: list[Finding] = field(default_factory=list)


def pcie_options(given: Mapping[str, Any], state: State) -> PcieOptions:
    inputs = role_inputs("gpu_pcie", given)
    iommu = _as_mode("gpu_pcie_iommu", inputs["iommu"], ("passthrough", "off"))
    acs = _as_mode("gpu_pcie_acs", inputs["acs"], ("off",))
    return PcieOptions(
        state=state,
        iommu=iommu,
        acs_off=acs == "off",
        overrides=inputs["overrides"],
        reboot=inputs["reboot"],
        batch_size=inputs["reboot_batch_size"],
        reboot_timeout_seconds=inputs["reboot_timeout_seconds"],
        manages=state == "present" and bool(iommu or acs),
    )


def _as_mode(name: str, value: Any, modes: Sequence[str]) -> str | None:
    # YAML reads a bare `off` as false.
    word = "off" if str(value).strip().lower() == "false" else str(value).strip().lower()
    if value is None or word == "unmanaged":
        return None
    if word not in modes:
        raise InputError(f"{name} must be {', '.join(modes)} or unmanaged, not {value!r}.")
    return word


def plan_pcie(host: str, options: PcieOptions, paths: PeerPaths, boot: BootFacts) -> PciePlan:
    earlier = boot.staged
    if options.state == "absent":
        return PciePlan(Staged(), earlier.bridges)
    if not options.manages or not paths.gpus:
        return PciePlan()
    iommu = options.iommu or earlier.iommu
    bridges = (_bridges_to_clear(paths, iommu) if options.acs_off else {}) | earlier.bridges
    wanted = list(IOMMU_OPTIONS.get((str(paths.facts.machine.cpu_maker), str(iommu)), []))
    wanted += [ACS_OPTION + ";".join(sorted(bridges))] if bridges else []
    reasons = [
        *_machine_refusals(options, paths.facts.machine),
        *_boot_refusals(options, paths, boot, wanted),
    ]
    if reasons:
        return PciePlan(
            refusals=[
                Finding(
                    check=PlatformCheck.KERNEL_OPTIONS,
                    status="fail",
                    subject=subjects.Host(host),
                    summary=summary,
                    remedy=remedy,
                )
                for summary, remedy in reasons
            ]
        )
    return PciePlan(Staged(iommu, bridges, wanted), dict.fromkeys(bridges if options.acs_off else (), 0))


def _bridges_to_clear(paths: PeerPaths, iommu: str | None) -> dict[str, int]:
    # A kernel that boots with an IOMMU turns redirection on everywhere, whatever has been cleared by hand since.
    boots_with_iommu = (iommu or paths.iommu) != "off"
    return {each: word for each, word in paths.acs_bridges.items() if boots_with_iommu or each in paths.redirecting}


def _machine_refusals(options: PcieOptions, machine: Machine) -> Iterator[tuple[str, str]]:
    off = options.iommu == "off"
    risks = {
        "guest": options.acs_off and machine.guest and "It is a virtual machine, in which ACS has to stay on.",
        "passthrough_host": (options.acs_off or off)
        and machine.passed_through
        and f"It passes {listing(machine.passed_through)} through to guests, which the IOMMU and ACS keep apart.",
        "many_cpus": off
        and machine.cpu_count > MAX_CPUS_WITHOUT_IOMMU
        and f"It has {machine.cpu_count} CPUs, and without the IOMMU those above 255 may not start.",
        "arm": machine.cpu_maker == "arm"
        and "It has an Arm CPU. On Grace, passthrough can stop CUDA from working and ACS must stay partly on.",
    }
    for name, risk in risks.items():
        if risk and name not in options.overrides:
            yield str(risk), f"Leave that option unmanaged on this host, or put {name} in gpu_pcie_overrides."
    if options.iommu and (machine.cpu_maker, options.iommu) not in IOMMU_OPTIONS:
        summary = f"No kernel argument is known that sets the IOMMU to {options.iommu} on this CPU."
        yield summary, "Leave gpu_pcie_iommu unmanaged on this host."


def _boot_refusals(
    options: PcieOptions, paths: PeerPaths, boot: BootFacts, wanted: Sequence[str]
) -> Iterator[tuple[str, str]]:
    if options.acs_off and paths.unreadable:
        yield f"The config space of {listing(paths.unreadable)} cannot be read.", "Run as root, outside any container."
    if boot.loader_error and wanted:
        yield boot.loader_error, f"Mend that, or add `{' '.join(wanted)}` yourself and leave these options unmanaged."
    site, conflicts = boot.site_options, {}
    if options.iommu:
        contrary = {each.format(paths.facts.machine.cpu_maker) for each in CONTRARY_OPTIONS[options.iommu]}
        # The site's own `off` has settled the matter, whatever else it says.
        settled = options.iommu == "off" and bool(wanted) and wanted[0] in site
        conflicts[f"gpu_pcie_iommu: {options.iommu}"] = [each for each in site if each in contrary and not settled]
    if options.acs_off and any(each.startswith(ACS_OPTION) for each in wanted):
        # The kernel keeps only the last list of bridges.
        conflicts["gpu_pcie_acs: off"] = [
            each for each in site if each.startswith(SITE_ACS_OPTIONS) and each not in wanted
        ]
    for variable, found in conflicts.items():
        if found:
            summary = f"{variable} conflicts with the site's own kernel argument {' '.join(found)}."
            yield summary, "Take that out of the boot configuration and regenerate it, or leave the option unmanaged."
    if len(" ".join(dict.fromkeys([*boot.running, *wanted]))) > MAX_COMMAND_LINE:
        summary = f"The kernel's command line would be longer than the {MAX_COMMAND_LINE} characters that it reads."
        yield summary, "Turn ACS off in the firmware instead."
