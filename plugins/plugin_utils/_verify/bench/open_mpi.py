"""nccl-tests under mpirun, which starts its ranks over SSH between the nodes."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._model.jobs import Command, Job
from ..._core import subjects
from ..._core.checks.jobs import JobCheck
from ..._core.findings import Finding
from ..fleet import Host
from ..run.session import Session, trouble_with
from .nccl_tests import MPI_PARAMETERS, LaunchedNcclTests, benchmark, mpi_interfaces, nccl_network
from .runner import Case, Group, environment

SSH_SECONDS = 60
HEADS_TRIED = 3
# A node's sshd and the head's CPUs should not see thousands of connections at once.
DIALS_AT_ONCE = 128


class UnderOpenMpi(LaunchedNcclTests):
    launcher = "mpirun"
    title = "nccl-tests under mpirun"
    remedy = "Run the command there. Every node needs the same Open MPI, at the same path."

    def __init__(self) -> None:
        # The host that starts every run, where not all can reach the others.
        self._head: Host | None = None

    def prepare(self, session: Session, hosts: Group) -> list[Finding]:
        findings = super().prepare(session, hosts)
        unfit = {finding.host for finding in findings}
        hosts = [host for host in hosts if host.name not in unfit]
        if len(hosts) < 2:
            return findings

        head, refusals = _best_head(session, hosts)
        if len(refusals) == len(hosts) - 1:
            return [*findings, _no_ssh_at_all(session, head, refusals)]
        findings += [_no_ssh_to(session, head, host, why) for host, why in refusals.items()]
        # One key for the whole cluster is usual. Otherwise only the head is known to reach everyone.
        usable = [host for host in hosts if host not in refusals]
        ring = list(zip(usable, [*usable[1:], usable[0]]))
        if any(_dial(session, ring)):
            self._head = head
        return findings

    def job(self, group: Group, case: Case, seconds: float) -> Job:
        head, ranks = self._head or group[0], self.ranks(group)
        slots = ",".join(f"{_name_for(head, host)}:{count}" for host, count in zip(group, ranks))
        words = ["--allow-run-as-root", "-np", str(sum(ranks)), "-H", slots, "--map-by", "slot", "--bind-to", "none"]
        parameters = MPI_PARAMETERS | mpi_interfaces("btl", group)
        if head.launchers.mpi.major_version < 5:
            parameters |= mpi_interfaces("oob", [head, *group])
        # A site's own list has to stay: mpirun 5.0.11 crashes on an empty list to avoid, and on one of several names.
        elif not any("prte" in host.launchers.mpi.site_excludes for host in (head, *group)):
            words += ["--prtemca", "prte_if_include", nccl_network([head, *group])]
        for name, value in parameters.items():
            words += ["--mca", name, value]
        words += benchmark(group, case, gpus=1)
        return self.launch(head=head, arguments=words, seconds=seconds, variables=environment(group, case, head))


def _ssh_name(host: Host) -> str:
    """Return the host's IPv4 address or else its name, because mpirun cuts an IPv6 address at its first colon."""
    return host.socket.address if host.socket.family == "ipv4" else host.seen.hostname


def _name_for(head: Host, host: Host) -> str:
    """Return the name that mpirun gets for a host. Version 5.0.8 loses its own host's slots if given an address."""
    if host is head and head.launchers.mpi.major_version >= 5:
        return host.seen.hostname
    return _ssh_name(host)


def _best_head(session: Session, hosts: Group) -> tuple[Host, dict[Host, str]]:
    """Return the one of the first few hosts that reaches most others by SSH, and why it does not reach the rest."""
    tried: dict[Host, dict[Host, str]] = {}
    for head in hosts[:HEADS_TRIED]:
        others = [host for host in hosts if host is not head]
        errors = _dial(session, [(head, host) for host in others])
        tried[head] = {host: why for host, why in zip(others, errors) if why and not session.is_absent(host.name)}
        if 2 * len(tried[head]) < len(others):
            break
    return min(tried.items(), key=lambda item: len(item[1]))


def _ssh(source: Host, target: Host) -> Command:
    return Command(source.name, "ssh", [_ssh_name(target), "true"], SSH_SECONDS)


def _dial(session: Session, pairs: Sequence[tuple[Host, Host]]) -> list[str | None]:
    commands = [_ssh(source, target) for source, target in pairs]
    at_once = DIALS_AT_ONCE * len({source for source, _ in pairs})
    outputs = []
    for start in range(0, len(commands), at_once):
        outputs += session.ask(commands[start : start + at_once])
    return list(map(trouble_with, commands, outputs))


def _no_ssh_at_all(session: Session, head: Host, refusals: dict[Host, str]) -> Finding:
    host, why = next(iter(refusals.items()))
    return Finding(
        check=JobCheck.SSH,
        status="fail",
        subject=subjects.Group([each.name for each in (head, *refusals)]),
        summary=f"mpirun cannot start ranks: SSH as {head.seen.job.user} does not work between the nodes. {why}.",
        remedy=_ssh_remedy(head),
        commands=[session.command_text(_ssh(head, host))],
    )


def _no_ssh_to(session: Session, head: Host, host: Host, why: str) -> Finding:
    return Finding(
        check=JobCheck.SSH,
        status="fail",
        subject=subjects.Host(host.name),
        summary=f"mpirun cannot start ranks on it: SSH as {head.seen.job.user} from {head.name} fails. {why}.",
        remedy=_ssh_remedy(head),
        commands=[session.command_text(_ssh(head, host))],
    )


def _ssh_remedy(head: Host) -> str:
    return (
        f"Give {head.seen.job.user} a key pair on {head.name}, and put its public key in authorized_keys on the "
        "others; sshd must listen on the NCCL network. "
        "Or set fabric_verify_user, fabric_verify_ssh_arguments or fabric_verify_launcher: srun."
    )
