"""What a host lacks for a layer, and how to provide it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...module_utils._model.compute import BLAS
from ...module_utils._model.probe import LIBRARY, PROBE
from .._core.words import listing
from .bench.nccl_tests import is_benchmark
from .bench.probe.lacks import why_missing
from .fleet import Host


@dataclass(frozen=True, kw_only=True)
class Lack:
    """Something that keeps a layer from running on a host. Hosts with an equal lack share one finding."""

    summary: str
    remedy: str


@dataclass(frozen=True, eq=False)
class Package:
    name: str
    tools: tuple[str, ...]
    # The package's name under each package manager that calls it something else.
    other_names: Mapping[str | None, str] = field(default_factory=dict)


PACKAGES = (
    Package("perftest", ("ib_write_bw", "ib_write_lat", "ib_send_bw", "ib_send_lat")),
    Package("iperf3", ("iperf3",), {"zypper": "iperf"}),
    Package("openmpi", ("mpirun",), {"apt-get": "openmpi-bin", "zypper": "openmpi4"}),
)
PACKAGE_OF = {tool: package for package in PACKAGES for tool in package.tools}
INSTALL = {
    # A cloud image comes without package lists.
    "apt-get": "sudo apt-get update && sudo apt-get install -y",
    "dnf": "sudo dnf install -y",
    "tdnf": "sudo tdnf install -y",
    "yum": "sudo yum install -y",
    "zypper": "sudo zypper install -y",
}
OTHER_WAYS = (
    "Name it in fabric_verify_tool_paths, or use fabric_verify_tool_archive or fabric_verify_container_image. "
    "To go without it, leave its layer out of fabric_verify_layers."
)


class MissingTools:
    """The tools that all layers lack on all hosts, gathered so that one command can install every missing package."""

    def __init__(self, needs: Iterable[tuple[Host, Iterable[str]]]) -> None:
        # By package and then by package manager, the hosts that lack it.
        lacking: dict[Package, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
        for host, tools in needs:
            for tool in tools:
                if tool in PACKAGE_OF and tool not in host.tools:
                    lacking[PACKAGE_OF[tool]][host.toolbox.package_manager].append(host.name)
        self._packages = {package: _package_lack(package, lacking) for package in lacking}

    def lacks(self, host: Host, tools: Iterable[str]) -> list[Lack]:
        """Return what the host lacks of the tools that one layer needs."""
        lacks = []
        for tool in tools:
            if tool in host.tools:
                continue
            if tool in PACKAGE_OF:
                lacks.append(self._packages[PACKAGE_OF[tool]])
            else:
                # The tool may well be in a container that does not start.
                lacks.append(container_lack(host) or _unpackaged_lack(host, tool))
        return lacks


def container_lack(host: Host) -> Lack | None:
    """Return why the user's container does not start on the host, or None if it does."""
    toolbox, image, runtime = host.toolbox, host.options.container_image, host.options.container_runtime
    if not toolbox.prefix_error:
        return None
    if not image:
        return Lack(
            summary=f"fabric_verify_command_prefix does not work: {toolbox.prefix_error}",
            remedy="Try it there, with `timeout 9 sh -c true` after it.",
        )
    if toolbox.missing_runtime:
        return Lack(
            summary=f"{runtime} was not found.",
            remedy="Install it, or name the runtime that the hosts have in fabric_verify_container_runtime.",
        )
    if missing := toolbox.missing_image:
        remedy = "Put the image on each such host, and give its path in fabric_verify_container_image."
        if missing.fetch_command:
            remedy = f"On each such host, run `{missing.fetch_command}` as {missing.user}."
        return Lack(summary=f"{runtime} has no image {image} for {missing.user}, and we fetch none.", remedy=remedy)
    return Lack(
        summary=f"{runtime} cannot start {image}: {toolbox.prefix_error}",
        remedy=(
            f"See that {host.seen.job.user} may use {runtime}, or name another user in fabric_verify_user. "
            "The host needs its GPUs' container toolkit, and the image needs sh, env and timeout."
        ),
    )


def _unpackaged_lack(host: Host, tool: str) -> Lack:
    if tool in (PROBE, LIBRARY, BLAS):
        summary, remedy = why_missing(host, tool)
        return Lack(summary=summary, remedy=remedy)
    name = host.gpu.vendor.tests if is_benchmark(tool) else tool
    return Lack(summary=f"{name} was not found.", remedy=OTHER_WAYS)


def _package_lack(package: Package, lacking: Mapping[Package, Mapping[str | None, list[str]]]) -> Lack:
    managers = lacking[package]
    steps = []
    for manager, hosts in managers.items():
        missing_there = [each for each in PACKAGES if manager in lacking.get(each, {})]
        where = "each such host" if len(managers) == 1 else listing(hosts)
        steps.append(f"On {where}, {_installation(manager, missing_there)}")
    return Lack(summary=f"{package.name} was not found.", remedy=" ".join(steps))


def _installation(manager: str | None, packages: Iterable[Package]) -> str:
    names = [package.other_names.get(manager, package.name) for package in packages]
    if manager in INSTALL:
        return f"run `{INSTALL[manager]} {' '.join(names)}`."
    return f"install {' and '.join(names)}."
