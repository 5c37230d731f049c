"""Ask the package manager what an install would do, and refuse one that would change the GPU driver."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .._model.peermem import PeermemFacts, Transaction
from .._system.process import run

SIMULATION_SECONDS = 300
# Either family can have the other's package manager. Ansible, which does the install, goes by the family too.
DEBIAN_MARK = Path("/etc/debian_version")
DRIVER_NAME = re.compile(r"nvidia|cuda-drivers|libcuda")
DRIVER_VERSION = re.compile(r"(?:\d+:)?(\d{3,}\.\d+(?:\.\d+)?)(?![\d.])")
BRANCH_IN_NAME = re.compile(r"nvidia\S*?-(\d{3})(?:-|$)")
APT_STEP = re.compile(r"^(Inst|Remv) (\S+)(?: \[[^\]]*\])?(?: \((\S+))?", re.MULTILINE)
DNF_SECTION = re.compile(r"^(\w[\w /]*):$", re.MULTILINE)
DNF_ROW = re.compile(r"(?<!\S)(\S+)\s+(x86_64|aarch64|noarch|i686|ppc64le)\s+(\d\S*)")


@dataclass(frozen=True)
class Step:
    name: str
    # The version is None for a removal.
    version: str | None
    # The package as the installer is to be asked for it.
    request: str = ""


def plan_install(packages: Sequence[str], facts: PeermemFacts) -> Transaction:
    if DEBIAN_MARK.exists():
        answer = run(["apt-get", "--simulate", "--no-upgrade", "install", *packages], SIMULATION_SECONDS)
        steps = parse_apt(answer.stdout) if answer.ok else None
    else:
        answer = run(["dnf", "--assumeno", "install", *packages], SIMULATION_SECONDS)
        steps = parse_dnf(answer.stdout) if re.search("Transaction Summary|Nothing to do", answer.stdout) else None
    if steps is None:
        return Transaction(refusal=f"{' '.join(packages)} cannot be installed: {answer.message}")
    if harm := next(filter(None, (_harm(step, facts.driver_version) for step in steps)), None):
        return Transaction(refusal=f"installing {' '.join(packages)} would {harm}")
    return Transaction([step.request for step in steps])


def plan_matching_install(facts: PeermemFacts) -> Transaction:
    if facts.driver_version is None:
        return Transaction(refusal="no GPU driver is loaded, so there is no version to match")
    names = matching_packages(facts.driver_version, facts.open_driver, rpm=not DEBIAN_MARK.exists())
    plans = [plan_install([name], facts) for name in names]
    usable = [plan for plan in plans if not plan.refusal]
    if usable:
        # One that is installed already must win, or its rival would be put beside it.
        return min(usable, key=lambda plan: len(plan.install))
    harmful = (plan for plan in plans if str(plan.refusal).startswith("installing"))
    return next(harmful, Transaction(refusal=f"the package manager offers none of {', '.join(names)}"))


def matching_packages(version: str, open_driver: bool, rpm: bool) -> list[str]:
    if rpm:
        return [f"kmod-nvidia-{'open' if open_driver else 'latest'}-dkms-{version}"]
    branch, flavour = version.partition(".")[0], "-open" if open_driver else ""
    ubuntu = [f"nvidia-dkms-{branch}{flavour}", f"nvidia-dkms-{branch}-server{flavour}", f"nvidia-dkms{flavour}"]
    debian = [f"nvidia{flavour}-kernel-dkms", f"nvidia-kernel{flavour}-dkms"]
    return [f"{name}={version}-*" for name in dict.fromkeys(ubuntu + debian)]


def parse_apt(text: str) -> list[Step]:
    return [
        Step(name, version if action == "Inst" else None, f"{name}={version}")
        for action, name, version in APT_STEP.findall(text)
    ]


def parse_dnf(text: str) -> list[Step]:
    _, *sections = DNF_SECTION.split(text.partition("Transaction Summary")[0])
    steps = []
    for title, rows in zip(sections[::2], sections[1::2]):
        replaced = re.findall(r"replacing\s+(\S+)", rows)
        for name, architecture, version in DNF_ROW.findall(re.sub(r"replacing\s.*", "", rows)):
            steps.append(Step(name, None if "Removing" in title else version, f"{name}-{version}.{architecture}"))
        listed = {step.name for step in steps}
        steps += [Step(name, None) for name in replaced if name not in listed]
    return steps


def _harm(step: Step, driver_version: str | None) -> str | None:
    if step.version is None:
        return f"remove {step.name}"
    if not DRIVER_NAME.search(step.name):
        return None
    version, branch = DRIVER_VERSION.match(step.version), BRANCH_IN_NAME.search(step.name)
    if (version or branch) and driver_version is None:
        return f"bring in {step.name} {step.version}, and no driver is loaded to compare it with"
    if (version and version[1] != driver_version) or (branch and not str(driver_version).startswith(f"{branch[1]}.")):
        return f"bring in {step.name} {step.version}, but the driver is {driver_version}"
    return None
