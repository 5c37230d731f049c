"""Kubernetes. A cordon is one flag with no owner, so we use a taint of our own, which stands beside anyone's."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ..hold import Hold, parse_hold, parse_time, time_text
from .scheduler import Command, Node, RunCommands

TAINT = "gpufabric.nccl/faulty"
# NoExecute would evict the node's pods.
EFFECT = "NoSchedule"
# A taint's value cannot hold a sentence.
ANNOTATION = "gpufabric.nccl/reason"
# This label says when we last let the node back. A label's value cannot hold a colon.
LABEL, LABEL_TIME_FORMAT = "gpufabric.nccl/returned", "%Y%m%dT%H%M%SZ"
KUBECTL = ("kubectl", "--request-timeout=60s")
# kubectl prints a line for each node, with JSON between tabs. Whole nodes would be tens of megabytes in a large
# cluster.
FIELDS = (
    ".metadata.name",
    ".status.nodeInfo.systemUUID",
    r".metadata.labels.gpufabric\.nccl/returned",
    ".metadata.annotations",
    ".spec.taints",
    ".status.addresses",
)
COLUMNS = r'{"\t"}'.join(f"{{{field}}}" for field in FIELDS) + r'{"\n"}'


class Kubernetes:
    title = "Kubernetes"

    def list_command(self) -> Command:
        return [*KUBECTL, "get", "nodes", f"--output=jsonpath={{range .items[*]}}{COLUMNS}{{end}}"]

    def nodes(self, listed: str) -> list[Node]:
        return [_node(line) for line in listed.split("\n") if line]

    def hold_commands(self, node: str, hold: Hold) -> list[Command]:
        # In this order, a run that stops between the commands leaves no taint without its reason.
        return [
            [*KUBECTL, "annotate", "--overwrite", "node", node, f"{ANNOTATION}={hold.reason}"],
            [*KUBECTL, "taint", "--overwrite", "node", node, f"{TAINT}:{EFFECT}"],
        ]

    def release_commands(self, node: Node, returned: datetime) -> list[Command]:
        return [
            [*KUBECTL, "label", "--overwrite", "node", node.name, f"{LABEL}={time_text(returned, LABEL_TIME_FORMAT)}"],
            [*KUBECTL, "taint", "node", node.name, f"{TAINT}:{EFFECT}-"],
            [*KUBECTL, "annotate", "node", node.name, f"{ANNOTATION}-"],
        ]

    def replacer(self, _nodes: Sequence[Node], _run: RunCommands, /) -> str | None:
        return None


def _node(line: str) -> Node:
    name, system_uuid, returned, *columns = line.split("\t")
    annotations, taints, addresses = (json.loads(column or "{}") for column in columns)
    node = Node(
        name=name,
        aliases=[each["address"] for each in addresses],
        system_uuid=system_uuid or None,
        returned=parse_time(returned, LABEL_TIME_FORMAT),
    )
    if not any(taint["key"] == TAINT and taint["effect"] == EFFECT for taint in taints):
        return node
    reason = annotations.get(ANNOTATION, "")
    if hold := parse_hold(reason):
        return replace(node, hold=hold)
    return replace(node, foreign_reason=reason or f"the taint {TAINT}")
