"""Judge IMEX, the service without which NCCL fails on hosts that NVLink joins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .....module_utils._model.inspection import Unread
from ...._core import subjects
from ...._core.checks.platform import PlatformCheck
from ...._core.findings import Finding
from ...._core.majority import commonest
from ...._core.vocabulary import Status
from ...fleet import Host

MEND_PEERS = "List the whole clique in /etc/nvidia-imex/nodes_config.cfg on each host, and restart nvidia-imex."
MAKE_CHANNEL = "Load the driver with NVreg_CreateImexChannel0=1, or make channel0 at each boot."


def imex_findings(clique: Sequence[Host]) -> Iterator[Finding]:
    """Judge IMEX in one clique.

    Slurm and Kubernetes can set IMEX up for each job, so a host fails only where the others show a lasting setup.
    """
    if len(clique) < 2 or any(Unread.SERVICES in host.seen.unread for host in clique):
        return
    running = [host for host in clique if host.seen.imex.runs]
    usual_peers = commonest(map(_peers, running)) if running else ()
    is_lasting = len(usual_peers) >= len(clique)
    stopped = [host for host in clique if not host.seen.imex.runs]
    yield from _findings(stopped, "The service nvidia-imex is not running", "Start it.", is_sure=is_lasting)
    if not is_lasting:
        yield from _findings(running, "IMEX does not list every host of the clique", MEND_PEERS, is_sure=False)
        return
    differing = [host for host in running if _peers(host) != usual_peers]
    are_few = 2 * len(differing) < len(running)
    yield from _findings(
        differing, "IMEX lists other peers than on the rest of the clique", MEND_PEERS, is_sure=are_few
    )
    without_channel = [host for host in running if not host.seen.imex.has_channel]
    others_have_it = len(without_channel) < len(running)
    yield from _findings(without_channel, "IMEX has no channel0", MAKE_CHANNEL, is_sure=others_have_it)


def _peers(host: Host) -> tuple[str, ...]:
    return tuple(sorted(host.seen.imex.peers))


def _findings(hosts: Sequence[Host], trouble: str, remedy: str, *, is_sure: bool) -> list[Finding]:
    def finding(status: Status, subject: subjects.Subject, remedy: str) -> Finding:
        summary = f"{trouble}. NCCL fails where it finds NVLink between hosts and IMEX does not work."
        return Finding(check=PlatformCheck.IMEX, status=status, subject=subject, summary=summary, remedy=remedy)

    if is_sure or not hosts:
        return [finding("fail", subjects.Host(host.name), remedy) for host in hosts]
    group = subjects.Group([host.name for host in hosts])
    return [finding("warn", group, f"{remedy} If the scheduler sets IMEX up for each job, nothing needs doing.")]
