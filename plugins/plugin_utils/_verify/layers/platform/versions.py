"""The layer `platform`, on versions: against declared ones, or else the majority."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...._core import subjects
from ...._core.checks.platform import PlatformCheck
from ...._core.findings import Finding
from ...._core.limit import set_by_user
from ...._core.words import listing
from ...fleet import Host
from ...like_hardware import model_of

USE_ONE = "Use one version everywhere."


class _Installed(NamedTuple):
    host: Host
    port: str | None
    version: str | None


def versions_of(host: Host) -> dict[str, str | None]:
    driver = host.seen.driver.driver_version or next((gpu.driver_version for gpu in host.gpu.gpus), None)
    return {
        "driver": driver or host.seen.peermem.driver_version,
        "kernel": host.seen.peermem.kernel,
        "cuda": host.seen.driver.cuda_version,
        "nccl": host.plan.nccl_version,
    }


def version_findings(hosts: Sequence[Host]) -> Iterator[Finding]:
    # By the name of what is compared, and by whose it is.
    alike: dict[tuple[str, str], list[_Installed]] = defaultdict(list)
    for host in hosts:
        for name, version in versions_of(host).items():
            alike[name, host.gpu.vendor.name].append(_Installed(host, None, version))
        for port in (host.ports[rail.name] for rail in host.rails):
            alike["firmware", model_of(port)].append(_Installed(host, port.name, port.firmware))
    for (name, _), installed in alike.items():
        yield from _compare(name, installed)


def _compare(name: str, installed: Sequence[_Installed]) -> Iterator[Finding]:
    counts = Counter(each.version for each in installed if each.version)
    leading = [version for version, count in counts.items() if count == max(counts.values())]
    undecided = set()
    for host, port, version in installed:
        declared = getattr(host.options, f"{name}_version")
        lead = f"Its {name} version is {version or 'unknown'}"
        if declared and not _matches(version, declared):
            yield Finding(
                check=PlatformCheck.VERSION,
                status="fail",
                subject=subjects.port_or_host(host.name, port),
                summary=f"{lead}, and should be {declared.lstrip('~')}.",
                remedy="Install the declared version.",
                basis=set_by_user(f"{name}_version"),
            )
        if declared or not version:
            continue
        if len(leading) > 1:
            undecided.add(host.name)
        elif version != leading[0]:
            yield Finding(
                check=PlatformCheck.VERSION,
                status="warn",
                subject=subjects.port_or_host(host.name, port),
                summary=f"{lead}, and most have {leading[0]}.",
                remedy=USE_ONE,
                basis="what most comparable hosts have",
            )
    if undecided:
        yield Finding(
            check=PlatformCheck.VERSION,
            status="warn",
            subject=subjects.Group(sorted(undecided)),
            summary=f"The {name} versions differ, and none is the commonest: {listing(counts)}.",
            remedy=USE_ONE,
        )


def _matches(version: str | None, declared: str) -> bool:
    """Return whether a version matches the declared one: 570 matches 570.86.15, but not 5701.

    A tilde marks what YAML read as a number, and so may have lost a zero.
    """
    if not version:
        return False
    if declared.startswith("~"):
        leading = re.match(r"\d+\.\d+", version)
        return leading is not None and float(leading.group()) == float(declared[1:])
    return bool(re.match(rf"{re.escape(declared)}(?!\d)", version))
