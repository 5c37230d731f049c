"""nccl-tests, or rccl-tests, as a runner within one host. open_mpi.py and slurm.py build on it to span several."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ....module_utils._model.jobs import Command, Job, JobResult, Output
from ....module_utils._parsers.nccl_job import NcclJob
from ..._core import subjects
from ..._core.checks.run import RunCheck
from ..._core.evidence import FIGURE, UNKNOWN
from ..._core.findings import Finding
from ..._core.majority import commonest
from ..._core.records import load
from ..._core.words import in_order
from ..fleet import Host
from ..run.session import Session, trouble_with
from .fault import CANNOT_START
from .runner import ITERATIONS, WARM_UPS, Attempt, Case, Group, Runner, environment, sizes

# MPI only starts the test. Left alone it tries the fabric.
MPI_PARAMETERS = {"pml": "ob1", "btl": "tcp,self", "coll": "^hcoll,ucc"}


class NcclTests(Runner):
    tool = title = "nccl-tests"

    def needs(self, host: Host) -> list[str]:
        return [binary(collective) for collective in host.options.nccl_collectives]

    def prepare(self, session: Session, hosts: Group) -> list[Finding]:
        return []

    def ranks(self, group: Group) -> list[int]:
        return [len(host.gpu.gpus) for host in group]

    def job(self, group: Group, case: Case, seconds: float) -> Job:
        (host,) = group
        tool, *arguments = benchmark(group, case, gpus=len(host.gpu.gpus))
        variables = environment(group, case, host)
        return Job(Command(host.name, tool, arguments, seconds, "nccl_job", environment=variables))

    def read(self, group: Group, job: Job, result: JobResult) -> Attempt:
        output = result.client or Output(message="the host was lost")
        error = trouble_with(job.client, output)
        if output.parsed is None:
            return Attempt(error=error or "it printed nothing", unusable=True, remedy="Run the command there.")
        if output.code in CANNOT_START:
            remedy = "Give it its libraries, as by LD_LIBRARY_PATH in fabric_verify_job_environment."
            return Attempt(error=error, unusable=True, remedy=remedy)
        return Attempt(load(NcclJob, output.parsed), error, evidence=FIGURE if output.timed_out else UNKNOWN)

    def commands(self, session: Session, group: Group, case: Case, seconds: float) -> list[str]:
        return [session.command_text(self.job(group, case, seconds).client)]


class LaunchedNcclTests(NcclTests):
    launcher: str
    # The remedy for a launcher that starts no rank.
    remedy: str

    def needs(self, host: Host) -> list[str]:
        return [*super().needs(host), self.launcher]

    def prepare(self, session: Session, hosts: Group) -> list[Finding]:
        findings: dict[Host, Finding] = {}
        for name in super().needs(hosts[0]):
            usual = commonest(host.tools[name].path for host in hosts)
            for host in hosts:
                if host.tools[name].path != usual:
                    findings.setdefault(host, _other_path(host, name, usual))
        return list(findings.values())

    def read(self, group: Group, job: Job, result: JobResult) -> Attempt:
        attempt = super().read(group, job, result)
        if attempt.job is None:
            return attempt
        if not attempt.job.processes and not attempt.job.runs:
            error = f"{self.launcher} started no rank: {attempt.error or 'it printed nothing'}"
            return Attempt(error=error, unusable=True, remedy=self.remedy)
        if len(attempt.job.runs) > 1 and attempt.error is None:
            error = "each process ran alone, so the binary was not built with this MPI"
            return Attempt(error=error, unusable=True, remedy="Build it with MPI=1, against the launcher's MPI.")
        return attempt

    def launch(self, *, head: Host, arguments: list[str], seconds: float, variables: dict[str, str]) -> Job:
        return Job(Command(head.name, self.launcher, arguments, seconds, "nccl_job", environment=variables))


def binary(collective: str) -> str:
    return f"{collective}_perf"


def is_benchmark(tool: str) -> bool:
    return tool.endswith("_perf")


def benchmark(group: Group, case: Case, *, gpus: int) -> list[str]:
    """Return the binary's name and its arguments, for a process that drives this many GPUs."""
    first, last = sizes(group)
    return f"{binary(case.collective)} -b {first} -e {last} -f 2 -g {gpus} -n {ITERATIONS} -w {WARM_UPS} -c 1".split()


def mpi_interfaces(component: str, hosts: Sequence[Host]) -> dict[str, str]:
    """Return the parameters that keep an Open MPI component on the NCCL network, and off docker0 and the like."""
    names = {host.socket.interface for host in hosts}
    if not any(component in host.launchers.mpi.site_excludes for host in hosts):
        return {f"{component}_tcp_if_include": nccl_network(hosts)}
    # Open MPI refuses an include list beside an exclude list, even an empty one. So our exclude list replaces the
    # site's. It matches names by prefix.
    others = {"lo"}.union(*(host.addressed_interfaces for host in hosts))
    excluded = [other for other in others if not _is_prefix(other, of=names)]
    return {f"{component}_tcp_if_exclude": ",".join(in_order(excluded))}


def nccl_network(hosts: Sequence[Host]) -> str:
    """Return the NCCL network as its interface's name if that is the same on all hosts, and otherwise as subnets."""
    names = {host.socket.interface for host in hosts}
    if len(names) == 1:
        return names.pop()
    return ",".join(in_order(host.socket.subnet for host in hosts))


def _other_path(host: Host, name: str, usual: str) -> Finding:
    return Finding(
        check=RunCheck.TOOL,
        status="fail",
        subject=subjects.Host(host.name),
        summary=f"Its {name} is at {host.tools[name].path}, and a launch needs one path: the others have {usual}.",
        remedy="Put it there, or set fabric_verify_tool_paths.",
    )


def _is_prefix(start: str, *, of: Iterable[str]) -> bool:
    return any(name.startswith(start) for name in of)
