"""The nodes on which a pod could run, by the rules of Kubernetes' scheduler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .our_pod import OUR_TOLERATION
from .template import Manifest, resources_of


class Selection(NamedTuple):
    nodes: list[str]
    # The nodes that the pod selects, but whose taints it does not tolerate, with the first such taint.
    tainted: dict[str, str]


def select_nodes(spec: Manifest, nodes: Sequence[Manifest]) -> Selection:
    selection = Selection([], {})
    tolerations = [*(spec.get("tolerations") or []), OUR_TOLERATION]
    for node in nodes:
        if not (_is_selected(spec, node) and _has_devices(spec, node)):
            continue
        name = node["metadata"]["name"]
        if taint := _first_obstacle(node, tolerations):
            selection.tainted[name] = taint
        else:
            selection.nodes.append(name)
    return selection


def _is_selected(spec: Manifest, node: Manifest) -> bool:
    name, labels = node["metadata"]["name"], node["metadata"].get("labels") or {}
    if spec.get("nodeName") not in (None, "", name):
        return False
    if any(labels.get(key) != str(value) for key, value in (spec.get("nodeSelector") or {}).items()):
        return False
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    return not required or any(_meets_term(term, name, labels) for term in required["nodeSelectorTerms"])


def _meets_term(term: Manifest, name: str, labels: Mapping[str, str]) -> bool:
    results = [_meets(rule, labels) for rule in term.get("matchExpressions") or []]
    results += [_meets(rule, {"metadata.name": name}) for rule in term.get("matchFields") or []]
    return bool(results) and all(results)


def _meets(rule: Manifest, labels: Mapping[str, str]) -> bool:
    value, operator = labels.get(rule["key"]), rule["operator"]
    values = [str(each) for each in rule.get("values") or []]
    if operator in ("Gt", "Lt"):
        if value is None or not value.isdecimal():
            return False
        return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])
    outcomes = {"In": value in values, "NotIn": value not in values}
    outcomes |= {"Exists": value is not None, "DoesNotExist": value is None}
    return outcomes[operator]


def _has_devices(spec: Manifest, node: Manifest) -> bool:
    """Return whether the node offers each kind of device that the pod asks for.

    A node that offers too few is still selected: it may have lost one, and that must not go unseen.
    """
    offered = (node.get("status") or {}).get("capacity") or {}
    for container in spec["containers"]:
        for name, amount in resources_of(container).items():
            if "/" in name and str(amount) != "0" and name not in offered:
                return False
    return True


def _first_obstacle(node: Manifest, tolerations: Sequence[Manifest]) -> str | None:
    spec = node.get("spec") or {}
    taints = list(spec.get("taints") or [])
    if spec.get("unschedulable"):
        taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
    for taint in taints:
        if taint["effect"] != "PreferNoSchedule" and not any(_tolerates(each, taint) for each in tolerations):
            return str(taint["key"])
    return None


def _tolerates(toleration: Manifest, taint: Manifest) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key") in (None, "", taint["key"])
    return (toleration.get("key"), toleration.get("value") or "") == (taint["key"], taint.get("value") or "")
