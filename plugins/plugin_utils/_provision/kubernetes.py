"""The Kubernetes manifests that provisioning writes beside its report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._model.gpu_vendors import NVIDIA, VENDORS, GpuVendor
from .._core import transports
from .._core.majority import commonest
from .._core.words import counted
from .nccl_content import ADDRESS_VARIABLES

CONFIGMAP = "kubernetes/configmap.yaml"
LAUNCH_SCRIPT = "kubernetes/launch-script.yaml"
DEPLOYMENT = "kubernetes/deployment.yaml"
PYTORCHJOB = "kubernetes/pytorchjob.yaml"
MANIFESTS = (CONFIGMAP, LAUNCH_SCRIPT, DEPLOYMENT, PYTORCHJOB)

NCCL_ENV_SCRIPT = Path(__file__).parents[3] / "roles/nccl_config/files/nccl-env.sh"
SETTINGS_NAME = "nccl-settings"
EXAMPLE_NAME = "nccl-example"
RDMA_RESOURCE = "rdma/rdma_shared_device_a"

# A host that was not provisioned may need other values of these.
HARDWARE_VARIABLES = ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_IB_DISABLE")

HostEntry = Mapping[str, Any]
Manifest = dict[str, Any]


class Quoted(str):
    """Text that is always written in quotes. Kubernetes reads a bare y or 1e3 as no string, and PyYAML does not."""


class ManifestDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        """Write each part in full and without YAML aliases, because users copy and edit these files."""
        return True


def _represent_text(dumper: ManifestDumper, text: str) -> yaml.ScalarNode:
    style = None
    if isinstance(text, Quoted):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style=style)


ManifestDumper.add_representer(str, _represent_text)
ManifestDumper.add_representer(Quoted, _represent_text)


def manifest_files(hosts: Sequence[HostEntry], shared_socket_ifname: str | None) -> dict[str, str]:
    """Return the text of each of MANIFESTS from the hosts' entries, or none if no host was provisioned."""
    provisioned = [host for host in hosts if host.get("environment")]
    if not provisioned:
        return {}
    nodes = len(provisioned)
    gpus = int(commonest(host["gpu_count"] for host in provisioned)) or 1
    vendor = _vendor(provisioned)
    limits = {vendor.kubernetes_resource: gpus, **_network_resources(provisioned)}
    settings = _shared_settings(provisioned, shared_socket_ifname, whole_cluster=nodes == len(hosts))

    about_settings = [
        f"Written by gpufabric.nccl: the values that are the same on the {counted(nodes, 'provisioned node')}.",
        "They are for pods with hostNetwork. Values that differ stay on each node, in /etc/gpufabric/container.env.",
    ]
    about_script = [
        "Written by gpufabric.nccl, for pods with a network of their own. Mount it and start the job through it."
    ]
    about_example = [
        "An example from gpufabric.nccl. Copy it, and set the image and the arguments.",
        "with-host-env.sh adds the node's own interface, RDMA ports and address, then runs the arguments.",
    ]
    if RDMA_RESOURCE in limits:
        about_example.append(
            f"{RDMA_RESOURCE} grants /dev/infiniband. Use the name that your device plugin advertises."
        )
    about_strategy = "Each pod takes all of a node's GPUs, so there is no room for an old one and a new one: Recreate."

    server = _pod(["python", "serve.py"], vendor, limits)
    trainer = _pod(["torchrun", "train.py"], vendor, limits)
    script = NCCL_ENV_SCRIPT.read_text(encoding="utf-8")
    return {
        CONFIGMAP: _document(about_settings, _settings_map(settings)),
        LAUNCH_SCRIPT: _document(about_script, _configmap("nccl-launch-script", {"nccl-env.sh": script})),
        DEPLOYMENT: _document([*about_example, about_strategy], _deployment(nodes, server)),
        PYTORCHJOB: _document(about_example, _pytorchjob(nodes, gpus, trainer)),
    }


def settings_configmap(settings: Mapping[str, str], notes: Sequence[str]) -> str:
    """Return the manifest of the settings that were proven in a job's own pods."""
    about = "Proven by gpufabric.nccl in the job's pods. Name it in envFrom, and take these variables out of env."
    return _document([about, *notes], _settings_map(settings))


def _settings_map(settings: Mapping[str, str]) -> Manifest:
    return _configmap(SETTINGS_NAME, {Quoted(name): Quoted(value) for name, value in settings.items()})


def _document(comments: Sequence[str], manifest: Manifest) -> str:
    heading = "".join(f"# {line}\n" for line in comments)
    return heading + yaml.dump(manifest, Dumper=ManifestDumper, sort_keys=False, allow_unicode=True, width=120)


def _shared_settings(
    provisioned: Sequence[HostEntry], shared_socket_ifname: str | None, *, whole_cluster: bool
) -> dict[str, str]:
    """Return the variables that have one value which is right on every node."""
    left_to_each_node = set(ADDRESS_VARIABLES)
    if not whole_cluster:
        left_to_each_node.update(HARDWARE_VARIABLES)
    shared = {}
    for name, value in provisioned[0]["environment"].items():
        same_everywhere = all(host["environment"].get(name) == value for host in provisioned)
        if same_everywhere and name not in left_to_each_node:
            shared[name] = value
    if shared_socket_ifname and whole_cluster:
        shared["NCCL_SOCKET_IFNAME"] = shared_socket_ifname
    return dict(sorted(shared.items()))


def _vendor(provisioned: Sequence[HostEntry]) -> GpuVendor:
    name = commonest(host.get("gpu_vendor", NVIDIA.name) for host in provisioned)
    return next(vendor for vendor in VENDORS if vendor.name == name)


def _network_resources(provisioned: Sequence[HostEntry]) -> dict[str, int]:
    transport = transports.named(commonest(host["transport"] for host in provisioned))
    if transport.kubernetes_resource:
        return {transport.kubernetes_resource: commonest(len(host["hcas"]) for host in provisioned)}
    return {RDMA_RESOURCE: 1} if transport.uses_rdma else {}


def _configmap(name: str, data: Mapping[Any, str]) -> Manifest:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def _deployment(nodes: int, pod: Manifest) -> Manifest:
    labels = {"app": EXAMPLE_NAME}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": EXAMPLE_NAME},
        "spec": {
            "replicas": nodes,
            "strategy": {"type": "Recreate"},
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def _pytorchjob(nodes: int, gpus: int, pod: Manifest) -> Manifest:
    template = {"spec": pod}
    roles = {"Master": {"replicas": 1, "restartPolicy": "OnFailure", "template": template}}
    if nodes > 1:
        roles["Worker"] = {"replicas": nodes - 1, "restartPolicy": "OnFailure", "template": template}
    return {
        "apiVersion": "kubeflow.org/v1",
        "kind": "PyTorchJob",
        "metadata": {"name": EXAMPLE_NAME},
        "spec": {"nprocPerNode": str(gpus), "pytorchReplicaSpecs": roles},
    }


def _pod(arguments: list[str], vendor: GpuVendor, limits: Mapping[str, int]) -> Manifest:
    container = {
        # The Kubeflow operator looks for this name.
        "name": "pytorch",
        "image": "your-training-image",
        "command": ["/bin/sh", "/etc/gpufabric/with-host-env.sh"],
        "args": arguments,
        "envFrom": [{"configMapRef": {"name": SETTINGS_NAME}}],
        "securityContext": {"capabilities": {"add": ["IPC_LOCK"]}},
        "resources": {"limits": limits},
        "volumeMounts": [
            {"name": "gpufabric", "mountPath": "/etc/gpufabric", "readOnly": True},
            {"name": "nccl-conf", "mountPath": vendor.settings_file, "readOnly": True},
            {"name": "shm", "mountPath": "/dev/shm"},
        ],
    }
    return {
        "hostNetwork": True,
        "dnsPolicy": "ClusterFirstWithHostNet",
        "containers": [container],
        "volumes": [
            {"name": "gpufabric", "hostPath": {"path": "/etc/gpufabric", "type": "Directory"}},
            {"name": "nccl-conf", "hostPath": {"path": vendor.settings_file, "type": "File"}},
            {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "16Gi"}},
        ],
    }
