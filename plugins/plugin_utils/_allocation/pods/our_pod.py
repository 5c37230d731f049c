"""Make our pod from the user's: the same image, resources, annotations and claims, but idle and nobody else's."""

from __future__ import annotations

import copy
import re

from ..._drain.schedulers.kubernetes import TAINT
from .template import Manifest, holds_gpus, main_container

RUN_LABEL = "gpufabric.nccl/run"
# A node that we have tainted can be let back only if our pod may run there.
OUR_TOLERATION = {"key": TAINT, "operator": "Exists"}
# The shell reaps what is left to it while it waits, and as the first process it ends only on a signal that it traps.
IDLE = 'trap exit TERM; sleep "$0" & wait'
DROPPED_FROM_POD = (
    # These place the pod by its labels or by its controller, or put it behind a Service.
    "topologySpreadConstraints",
    "schedulingGates",
    "readinessGates",
    "hostname",
    "subdomain",
    "setHostnameAsFQDN",
    "nodeName",
    # A test must not preempt another job.
    "priorityClassName",
    "priority",
    "preemptionPolicy",
    "ephemeralContainers",
)
DROPPED_FROM_CONTAINERS = ("livenessProbe", "readinessProbe", "startupProbe", "ports")
# What a job's script sets before it starts. A value that the shell would expand does not match.
ASSIGNMENT = re.compile(r"""(?:^|[\s;&(])((?:NCCL_|GLOO_SOCKET_)\w+)=(["']?)([\w^=,:./@+-]*)\2(?=$|[\s;&)])""")


def our_pod(theirs: Manifest, *, run: str, index: int, node: str | None, seconds: int) -> Manifest:
    """Return the manifest of our pod. Without a `node`, the scheduler picks one that has no other pod of this run."""
    annotations = dict((theirs.get("metadata") or {}).get("annotations") or {})
    annotations.pop("kubectl.kubernetes.io/last-applied-configuration", None)
    spec = _without(copy.deepcopy(theirs["spec"]), DROPPED_FROM_POD)
    for key in ("initContainers", "containers"):
        if spec.get(key):
            spec[key] = [_without(container, DROPPED_FROM_CONTAINERS) for container in spec[key]]
    metadata = {"name": f"gpufabric-{run}-{index}", "labels": {RUN_LABEL: run}, "annotations": annotations}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    main = main_container(pod)
    _keep_settings_of_command(main)
    _give_temporary_folder(spec, main)
    for container in spec["containers"]:
        # The other containers may be what makes the network work, as on GKE's A3 machines.
        if container is main or holds_gpus(container):
            container["command"] = ["/bin/sh", "-c", IDLE, str(seconds)]
            container.pop("args", None)
            container.pop("lifecycle", None)

    spec |= {"restartPolicy": "Never", "activeDeadlineSeconds": seconds, "terminationGracePeriodSeconds": 5}
    spec["tolerations"] = [*(spec.get("tolerations") or []), OUR_TOLERATION]
    _place(spec, run=run, node=node)
    return pod


def _without(mapping: Manifest, keys: tuple[str, ...]) -> Manifest:
    return {key: value for key, value in mapping.items() if key not in keys}


def _keep_settings_of_command(container: Manifest) -> None:
    """Turn the NCCL settings that the container's command would export into variables, since we replace it."""
    values: dict[str, set[str]] = {}
    for word in (*(container.get("command") or []), *(container.get("args") or [])):
        script = re.sub(r"(?:^|\s)#.*", "", str(word))
        for name, _, value in ASSIGNMENT.findall(script):
            values.setdefault(name, set()).add(value)
    # Of several values, only running the script would tell which holds.
    exported = {name: found.pop() for name, found in values.items() if len(found) == 1}
    if exported:
        kept = [variable for variable in container.get("env") or [] if variable["name"] not in exported]
        container["env"] = kept + [{"name": name, "value": value} for name, value in exported.items()]


def _give_temporary_folder(spec: Manifest, container: Manifest) -> None:
    """Mount a writable /tmp in a container with a read-only root, because Ansible's modules need one."""
    mounts = container.get("volumeMounts") or []
    is_read_only = (container.get("securityContext") or {}).get("readOnlyRootFilesystem")
    if is_read_only and not any(mount["mountPath"].rstrip("/") == "/tmp" for mount in mounts):
        container["volumeMounts"] = [*mounts, {"name": "gpufabric-tmp", "mountPath": "/tmp"}]
        spec["volumes"] = [*(spec.get("volumes") or []), {"name": "gpufabric-tmp", "emptyDir": {}}]


def _place(spec: Manifest, *, run: str, node: str | None) -> None:
    node_affinity = (spec.pop("affinity", None) or {}).get("nodeAffinity")
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    if node is None:
        apart = {"labelSelector": {"matchLabels": {RUN_LABEL: run}}, "topologyKey": "kubernetes.io/hostname"}
        spec["affinity"] = {"nodeAffinity": node_affinity, "podAntiAffinity": {required: [apart]}}
    elif _needs_scheduler(spec):
        by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        spec["affinity"] = {"nodeAffinity": {required: {"nodeSelectorTerms": [by_name]}}}
    else:
        spec["nodeName"] = node


def _needs_scheduler(spec: Manifest) -> bool:
    """Return whether the pod must go through the scheduler.

    Only the scheduler allocates a claim's devices, and binds a volume that waits for its first consumer.
    """
    volumes = spec.get("volumes") or []
    claims_volumes = any("persistentVolumeClaim" in volume or "ephemeral" in volume for volume in volumes)
    return claims_volumes or bool(spec.get("resourceClaims"))
