"""What a plan's proof covered, and what it could not."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from .._core import subjects
from .._core.checks.run import RunCheck
from .._core.findings import Finding
from .._core.words import listing
from .cluster import Cluster
from .probe_schedule import ALL_PAIRS_UP_TO_HOSTS
from .sockets.choice import SocketChoice
from .sockets.proof import Proof


def describe_coverage(sockets: SocketChoice, cluster: Cluster) -> dict[str, Any]:
    proof = sockets.chosen if sockets.joined else None
    return {
        "network": proof.network.label if proof else None,
        "method": _method(proof, cluster),
        "hosts_surveyed": len(cluster.nodes),
        "hosts_joined": len(sockets.joined),
        "pairs_proven": proof.pairs_passed if proof else 0,
        "pairs_possible": math.comb(len(cluster.nodes) + len(cluster.lost) + len(cluster.left_out), 2),
        "lost": cluster.lost,
        "left_out": cluster.left_out,
    }


def coverage_findings(cluster: Cluster, *, provisions: bool) -> Iterator[Finding]:
    if cluster.left_out:
        yield Finding(
            check=RunCheck.COVERAGE,
            status="warn",
            subject=subjects.Fleet(cluster.left_out),
            summary=f"The proof left out {listing(cluster.left_out)}, so no path to them was tried.",
            remedy="Run on the whole cluster to prove it.",
        )
    # A host that keeps what its peers proved earlier is not unproven.
    if cluster.alone and provisions and not any(map(cluster.earlier, cluster.nodes.values())):
        yield Finding(
            check=RunCheck.COVERAGE,
            status="warn",
            subject=subjects.Host(next(iter(cluster.nodes))),
            summary=(
                "It is the only host in this run, so neither its interface nor its RDMA ports are proven to reach a "
                "peer. A run with peers will choose afresh."
            ),
            remedy="Run again with its peers.",
        )


def spare_partners(findings: Sequence[Finding], cluster: Cluster) -> list[Finding]:
    """Drop the findings that are only about partners. A partner that failed is mentioned, but not judged."""
    if not cluster.partners:
        return list(findings)
    kept = []
    failing = set()
    for finding in findings:
        hosts = finding.named_hosts
        about_all = isinstance(finding.subject, subjects.Fleet) and not hosts
        if about_all or cluster.judged(hosts):
            kept.append(finding)
        elif finding.status == "fail":
            failing.update(hosts)
    if failing:
        kept.append(
            Finding(
                check=RunCheck.COVERAGE,
                status="warn",
                subject=subjects.Fleet(),
                summary=f"Not every partner could bear witness on every port: {listing(failing)}.",
                remedy="Partners are not judged. Run on them to see what is wrong.",
            )
        )
    return kept


def _method(proof: Proof | None, cluster: Cluster) -> str:
    if proof is None or cluster.alone:
        return "none"
    return "sampled peers" if len(proof.network.ring) > ALL_PAIRS_UP_TO_HOSTS else "all pairs"
