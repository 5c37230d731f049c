"""Choose what measures: the standard tools if they can run on every host, and otherwise the built-in probe."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._core import subjects
from ..._core.checks.run import RunCheck
from ..._core.findings import Finding
from ..._core.words import listing
from ..fleet import Host
from ..options import Options
from ..run.session import Session
from .copier import Copier
from .nccl_tests import NcclTests, is_benchmark
from .nvbandwidth import NvbandwidthCopier
from .open_mpi import UnderOpenMpi
from .probe.collectives import BuiltinRunner
from .probe.copies import BuiltinCopier
from .runner import Group, Runner
from .slurm import UnderSlurm


@dataclass(frozen=True)
class Choice:
    runner: Runner
    # The hosts that the runner can run on, and why it cannot on the others.
    hosts: list[Host]
    obstacles: list[Finding]
    # Why a preferred runner, whose tools some host has, was not chosen.
    passed_over: str | None = None


def runners_for(options: Options, hosts: Group, *, across_hosts: bool) -> list[Runner]:
    """Return the runners that the user allows, the preferred one first."""
    # A launcher would leave the tenant's job, and nccl-tests takes the first GPUs that it finds.
    if any(host.is_partial or (host.tenancy and across_hosts) for host in hosts):
        return [BuiltinRunner()]
    field_tools: list[Runner] = [NcclTests()]
    if across_hosts:
        launched = [UnderOpenMpi(), UnderSlurm()]
        field_tools = [runner for runner in launched if options.launcher in ("auto", runner.launcher)]
    built_in: list[Runner] = [BuiltinRunner()]
    if options.runner == "auto" and options.python_environment:
        # A binary of nccl-tests would load the library that it was linked to, and not the one that was named.
        return built_in
    return {"auto": field_tools + built_in, "tools": field_tools, "builtin": built_in}[options.runner]


def copiers_for(host: Host) -> list[Copier]:
    """Return the copy tools that the user allows and the host has, the preferred one first.

    If the host has none, return the one that it should get.
    """
    if host.options.runner == "builtin" or host.is_partial or host.gpu.vendor.copy_tool is None:
        return [BuiltinCopier()]
    if host.options.runner == "tools":
        return [NvbandwidthCopier()]
    present: list[Copier] = [each for each in (NvbandwidthCopier(), BuiltinCopier()) if each.needs in host.tools]
    return present or [BuiltinCopier()]


def missing_tools(runner: Runner, host: Host) -> list[str]:
    return [name for name in runner.needs(host) if name not in host.tools]


def tools_needed(host: Host, *, across_hosts: bool) -> list[str]:
    """Return the tools of a runner that the host has, or else of the runner that is the least work to provide."""

    def work(runner: Runner) -> tuple[bool, int]:
        missing = missing_tools(runner, host)
        takes_a_build = any(map(is_benchmark, missing))
        return takes_a_build, len(missing)

    return min(runners_for(host.options, [host], across_hosts=across_hosts), key=work).needs(host)


def choose(session: Session, runners: Sequence[Runner], hosts: Group) -> Choice:
    """Choose the first runner that can run on every host, or else the one that can run on most."""
    choices = []
    for runner in runners:
        choices.append(_try(session, runner, hosts))
        if not choices[-1].obstacles:
            break
    installed = [each for each in choices if _is_on_any(each.runner, hosts)] or choices
    best, preferred = max(installed, key=lambda choice: len(choice.hosts)), installed[0]
    if best is preferred:
        return best
    obstacle = preferred.obstacles[0]
    where = listing(_hosts_named([obstacle]))
    return replace(best, passed_over=f"{preferred.runner.title} cannot take {where}. {obstacle.summary}")


def _is_on_any(runner: Runner, hosts: Group) -> bool:
    return any(not missing_tools(runner, host) for host in hosts)


def _try(session: Session, runner: Runner, hosts: Group) -> Choice:
    equipped = [host for host in hosts if not missing_tools(runner, host)]
    obstacles = [_not_equipped(runner, host) for host in hosts if missing_tools(runner, host)]
    if equipped:
        obstacles += runner.prepare(session, equipped)
    blocked = _hosts_named(obstacles)
    return Choice(runner, [host for host in hosts if host.name not in blocked], obstacles)


def _hosts_named(findings: Sequence[Finding]) -> set[str]:
    return {name for finding in findings for name in (finding.host, *finding.hosts) if name}


def _not_equipped(runner: Runner, host: Host) -> Finding:
    return Finding(
        check=RunCheck.TOOL,
        status="fail",
        subject=subjects.Host(host.name),
        summary=f"It lacks {listing(missing_tools(runner, host))}, which other hosts have.",
        remedy="Give all hosts the same tools.",
    )
