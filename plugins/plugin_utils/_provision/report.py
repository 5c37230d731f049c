"""Assemble provision.json from what each role found on each host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._core.findings import Finding, Outcome, dropped_from_play, in_own_layers
from .._core.inputs import State
from .._core.report import UNPLANNED_HOST, base_report, is_heeded
from .._core.words import in_order

COUNTED_COVERAGE = ("hosts_surveyed", "hosts_joined", "pairs_proven", "pairs_possible")


def provision_report(
    outcomes: Mapping[str, Sequence[Outcome]], dropped: Collection[str], state: State, check_mode: bool
) -> dict[str, Any]:
    """Return the content of provision.json. `dropped` are the hosts that Ansible has taken out of the play."""
    hosts: dict[str, dict[str, Any]] = {}
    findings: list[Finding] = []
    plans: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for host in in_order(outcomes):
        if outcomes[host] or host in dropped:
            hosts[host] = _host_entry(outcomes[host])
        for outcome in outcomes[host]:
            findings += outcome.findings
            for cluster, keys in outcome.cluster.items():
                plans[cluster].append(keys)
    # Each batch of a play may have made the same finding.
    distinct = {repr(finding): finding for finding in findings}
    findings = [finding for finding in distinct.values() if not is_heeded(finding, hosts)]
    clusters = {cluster: _batches_keys(batches) for cluster, batches in plans.items()}

    failed = set()
    for finding in findings:
        if finding.status == "fail":
            failed.update(finding.named_hosts)
    findings += [dropped_from_play(host) for host in in_order(set(dropped) - failed)]
    for host, entry in hosts.items():
        entry["status"] = "fail" if host in failed or host in dropped else "pass"

    report = base_report(in_own_layers(findings), hosts)
    return report | {"state": state, "check_mode": check_mode} | _cluster_keys(clusters)


def _host_entry(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    entry: dict[str, Any] = UNPLANNED_HOST | {"removed": [], "restored": []}
    for outcome in outcomes:
        entry |= outcome.details
        entry["removed"] += outcome.removed
        entry["restored"] += outcome.restored
    return entry


def _batches_keys(batches: Sequence[dict[str, Any]]) -> dict[str, Any]:
    if len(batches) == 1:
        return batches[0]
    return {"coverage": batches_coverage([keys["coverage"] for keys in batches]), "shared_socket_ifname": None}


def _cluster_keys(clusters: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the report's top-level keys. Named clusters have their own under `clusters`, and the top sums them up."""
    if not any(clusters):
        return clusters.get("", {})
    names = {keys["shared_socket_ifname"] for keys in clusters.values()}
    return {
        "coverage": joint_coverage([keys["coverage"] for keys in clusters.values()]),
        "shared_socket_ifname": names.pop() if len(names) == 1 else None,
        "clusters": dict(clusters),
    }


def joint_coverage(coverages: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    joint = dict(coverages[0])
    for key in ("network", "method"):
        joint[key] = "; ".join(dict.fromkeys(each[key] for each in coverages if each[key])) or None
    for key in COUNTED_COVERAGE:
        joint[key] = sum(each[key] for each in coverages)
    for key in ("lost", "left_out"):
        joint[key] = in_order(host for each in coverages for host in each[key])
    return joint


def batches_coverage(coverages: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Join the coverage of one cluster's batches. They share its pairs, and only a host in no batch is left out."""
    left_out = set.intersection(*(set(each["left_out"]) for each in coverages))
    return joint_coverage(coverages) | {
        "pairs_possible": max(each["pairs_possible"] for each in coverages),
        "left_out": in_order(left_out),
    }
