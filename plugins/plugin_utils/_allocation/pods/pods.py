"""Start our own pods from the user's template, or take the user's running ones."""

from __future__ import annotations

import contextlib
import os
import secrets
import signal
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from ..._core.inputs import InputError
from ..._core.words import counted, listing
from ..allocation import ClientError, Place, one_line
from .kubectl import Kubectl
from .nodes import select_nodes
from .our_pod import RUN_LABEL, our_pod
from .status import obstacle_in
from .template import Manifest, Template, asks_for_gpus, gpu_count, main_container

CONNECTION = "kubernetes.core.kubectl"
POLL_SECONDS = 2
# A pod that has found no node by then waits for another job, and not for its image.
SCHEDULING_SECONDS = 90
CALLS_AT_A_TIME = 8

Say = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Pods:
    kubectl: Kubectl
    selector: str
    places: Mapping[str, Place] = field(default_factory=dict)
    # Each host's pod.
    names: Mapping[str, str] = field(default_factory=dict)
    # The process that would delete the pods in our place. It is set only where they are ours.
    watchdog: int | None = None
    remedy: str = "Mend what kept the pod from running, and run again."

    def why_gone(self, hosts: Collection[str]) -> dict[str, str]:
        try:
            pods = {pod["metadata"]["name"]: pod for pod in self.kubectl.pods(self.selector)}
        except ClientError:
            return {}
        causes = {}
        for host in filter(self.names.__contains__, hosts):
            name = self.names[host]
            if name not in pods:
                causes[host] = f"its pod {name} was evicted or deleted"
            elif obstacle := obstacle_in(pods[name]):
                causes[host] = f"its pod {name} {obstacle.cause}"
        return causes

    def release(self) -> None:
        if self.watchdog is None:
            return
        self.kubectl.delete(self.selector, count=len(self.places))
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.watchdog, signal.SIGTERM)


@dataclass(frozen=True, kw_only=True)
class PodTimes:
    # How long a pod may take to start, and how long it may live.
    start_seconds: int
    life_seconds: int


def start_pods(
    template: Template, kubectl: Kubectl, *, times: PodTimes, pythons: Sequence[str], owner_pid: int, say: Say
) -> Pods:
    run = secrets.token_hex(4)
    try:
        nodes = _nodes_for(template, kubectl, say)
        manifests = []
        for index, node in enumerate(nodes):
            manifests.append(our_pod(template.pod, run=run, index=index, node=node, seconds=times.life_seconds))
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"The pod in gpufabric_pod_template is not well formed ({error!r}).") from None

    selector = f"{RUN_LABEL}={run}"
    ours = Pods(kubectl=kubectl, selector=selector, watchdog=kubectl.delete_after(selector, owner_pid=owner_pid))
    try:
        say(f"Starting {counted(len(manifests), 'pod')} with the label {selector}.")
        kubectl.create(manifests)
        pods = _wait_for_start(kubectl, selector, seconds=times.start_seconds)
        by_host = {}
        for node, manifest in zip(nodes, manifests):
            pod = pods.get(manifest["metadata"]["name"]) or _deleted(manifest)
            by_host[node or pod["spec"].get("nodeName") or pod["metadata"]["name"]] = pod
        return _entered(ours, by_host, pythons)
    except InputError:
        with contextlib.suppress(ClientError):
            ours.release()
        raise


def running_pods(selector: str, kubectl: Kubectl, *, pythons: Sequence[str], one_per_node: bool) -> Pods:
    listed = kubectl.pods(selector)
    pods = [pod for pod in listed if pod["status"].get("phase") in ("Running", "Pending")]
    if not pods:
        where = f"the namespace {kubectl.namespace}" if kubectl.namespace else "the current namespace"
        raise InputError(f"gpufabric_pods, {selector}, matches no running pod in {where}.")
    # A job's launcher often has the workers' labels.
    pods = [pod for pod in pods if asks_for_gpus(pod)] or pods

    counts = Counter(pod["spec"].get("nodeName") for pod in pods)
    crowded = [node for node, count in counts.items() if node and count > 1]
    if crowded and one_per_node:
        raise InputError(f"gpufabric_pods matches several pods on {listing(crowded)}. Select one for each node.")
    by_host = {}
    for pod in pods:
        node = pod["spec"].get("nodeName")
        by_host[node if node and node not in crowded else pod["metadata"]["name"]] = pod
    return _entered(Pods(kubectl=kubectl, selector=selector), by_host, pythons)


def _nodes_for(template: Template, kubectl: Kubectl, say: Say) -> Sequence[str | None]:
    """Return the nodes to start pods on. Each None stands for a node that the scheduler is to pick."""
    spec, nodes = template.pod["spec"], kubectl.nodes()
    if nodes is None and spec.get("nodeName"):
        return [spec["nodeName"]]
    if nodes is None:
        say(f"You may not list the nodes, so the scheduler picks {template.count}: one for each pod of the job.")
        return [None] * template.count
    selection = select_nodes(spec, nodes)
    tainted = listing(f"{node} ({taint})" for node, taint in selection.tainted.items())
    if not selection.nodes:
        cause = f"It does not tolerate {tainted}." if tainted else "Check its selector, affinity and resources."
        raise InputError(f"The pod in gpufabric_pod_template fits none of the {counted(len(nodes), 'node')}. {cause}")
    if tainted:
        say(f"Left out, because the pod does not tolerate their taints: {tainted}.")
    return selection.nodes


def _wait_for_start(kubectl: Kubectl, selector: str, *, seconds: float) -> dict[str, Manifest]:
    started = time.monotonic()
    while True:
        pods = kubectl.pods(selector)
        starting = [pod for pod in pods if (obstacle := obstacle_in(pod)) and obstacle.may_pass]
        has_a_node = any(pod["spec"].get("nodeName") for pod in starting)
        deadline = started + (seconds if has_a_node else min(seconds, SCHEDULING_SECONDS))
        if not starting or time.monotonic() > deadline:
            return {pod["metadata"]["name"]: pod for pod in pods}
        time.sleep(POLL_SECONDS)


def _deleted(manifest: Manifest) -> Manifest:
    return manifest | {"status": {"phase": "Failed", "reason": "it was evicted or deleted"}}


def _entered(pods: Pods, by_host: Mapping[str, Manifest], pythons: Sequence[str]) -> Pods:
    with ThreadPoolExecutor(CALLS_AT_A_TIME) as pool:
        places = list(pool.map(lambda pod: _place(pod, pods.kubectl, pythons), by_host.values()))
    names = {host: pod["metadata"]["name"] for host, pod in by_host.items()}
    return replace(pods, places=dict(zip(by_host, places)), names=names)


def _place(pod: Manifest, kubectl: Kubectl, pythons: Sequence[str]) -> Place:
    name, container = pod["metadata"]["name"], main_container(pod)
    python, trouble = pythons[0], None
    if obstacle := obstacle_in(pod):
        # The status of a pod without a node has the scheduler's cause already.
        warning = kubectl.last_warning(name) if obstacle.may_pass and pod["spec"].get("nodeName") else None
        trouble = f"its pod {name} {obstacle.cause}" + (f". {one_line(warning)}" if warning else "")
    else:
        try:
            python = kubectl.find_python(pod, pythons)
        except ClientError as error:
            cause = error.cause.partition(" command terminated with")[0]
            trouble = f"its pod {name}, of the image {container.get('image')}, cannot be used: {cause}"
    access = {
        "connection": CONNECTION,
        "python": python,
        "pod": name,
        "container": container["name"],
        "namespace": pod["metadata"].get("namespace", ""),
    }
    return Place(access=access, gpu_count=gpu_count(container), trouble=trouble)
