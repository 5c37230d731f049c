"""Multi-node NVLink: which hosts it joins, and which it should."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ...._core import subjects
from ...._core.checks.platform import PlatformCheck
from ...._core.findings import Finding
from ...._core.vocabulary import Status
from ...._core.words import listing
from ...fleet import Host
from .imex import imex_findings

REJOIN = "Check the rack's NVLink partitions. After a change, reset the GPUs or reboot, so that they join again."


def clique_of(host: Host) -> str | None:
    """Return the host's NVLink clique as Kubernetes labels it, "UUID.NUMBER", or None unless all its GPUs agree."""
    cliques = {(gpu.cluster_uuid, gpu.clique_id) for gpu in host.seen.driver.gpus}
    if len(cliques) != 1:
        return None
    ((cluster, clique),) = cliques
    return f"{cluster}.{clique}" if cluster else None


def clique_findings(hosts: Sequence[Host]) -> Iterator[Finding]:
    """Judge the hosts' cliques.

    A host whose GPUs have not joined the fabric has a finding for that, and is left out.
    """
    joined = [host for host in hosts if _has_joined(host)]
    clusters: dict[str, dict[str, list[Host]]] = defaultdict(lambda: defaultdict(list))
    outside = []
    for host in joined:
        if clique := clique_of(host):
            clusters[clique.rpartition(".")[0]][clique].append(host)
        else:
            outside.append(host)
    models_in_cliques = {host.gpu_model for host in joined if clique_of(host)}
    for host in outside:
        if any(gpu.cluster_uuid for gpu in host.seen.driver.gpus):
            yield _clique_finding("fail", subjects.Host(host.name), "Its GPUs are not all in one NVLink clique.")
        elif host.gpu_model in models_in_cliques:
            yield _clique_finding(
                "fail", subjects.Host(host.name), "It is in no NVLink clique, and comparable hosts are."
            )
    for cluster, cliques in clusters.items():
        yield from _split_findings(cluster, cliques)
        for members in cliques.values():
            yield from imex_findings([host for host in members if not _has_turned_it_off(host)])
    if turned_off := [host.name for host in joined if clique_of(host) and _has_turned_it_off(host)]:
        summary = "NCCL_MNNVL_ENABLE=0 keeps NCCL from using NVLink between these hosts."
        yield _clique_finding("warn", subjects.host_or_group(turned_off), summary, "Remove that setting.")


def _has_joined(host: Host) -> bool:
    gpus = host.seen.driver.gpus
    return bool(gpus) and all(gpu.has_joined_fabric for gpu in gpus)


def _has_turned_it_off(host: Host) -> bool:
    return host.settings.get("NCCL_MNNVL_ENABLE", "").strip() == "0"


def _split_findings(cluster: str, cliques: Mapping[str, Sequence[Host]]) -> Iterator[Finding]:
    """Judge the cliques of one NVLink cluster, which is a rack. They are its partitions, which a site may have made."""
    shared = {clique: members for clique, members in cliques.items() if len(members) > 1}
    alone = {clique: members[0] for clique, members in cliques.items() if len(members) == 1}
    if not shared and len(alone) > 1:
        names = [host.name for host in alone.values()]
        summary = f"No two hosts of the NVLink cluster {cluster} share a clique."
        yield _clique_finding("fail", subjects.Group(names), summary)
        return
    for clique, host in alone.items():
        if shared:
            summary = f"It is alone in the NVLink clique {clique}. The rest of its rack is in {listing(shared)}."
            yield _clique_finding("fail", subjects.Host(host.name), summary)
    names = [host.name for members in shared.values() for host in members]
    if len(shared) > 1:
        summary = f"The NVLink cluster {cluster} is split into {len(shared)} cliques, which only the rails join."
        yield _clique_finding("warn", subjects.Group(names), summary)
    elif shared:
        summary = f"{len(names)} hosts share the NVLink clique {listing(shared)}."
        yield _clique_finding("pass", subjects.Group(names), summary, None)


def _clique_finding(status: Status, subject: subjects.Subject, summary: str, remedy: str | None = REJOIN) -> Finding:
    return Finding(check=PlatformCheck.NVLINK_CLIQUE, status=status, subject=subject, summary=summary, remedy=remedy)
