"""Read the user's manifest, and find the pod that it would start."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ....module_utils._model.gpu_vendors import VENDORS
from ..._core.inputs import InputError
from ..._core.words import listing

Manifest = dict[str, Any]

MAX_FILE_BYTES = 2**21
# The kinds with one template, and the key that says how many pods they run at a time.
COUNT_KEYS = {"Job": "parallelism", "Deployment": "replicas", "StatefulSet": "replicas"}
KINDS = ("Pod", *COUNT_KEYS, "PyTorchJob")
DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class ManifestLoader(yaml.SafeLoader):
    """A loader that reads as text, as Kubernetes does, both a date and the bare = that begins an exact name."""


for _tag in ("timestamp", "value"):
    ManifestLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: str(node.value))


@dataclass(frozen=True, kw_only=True)
class Template:
    # The pod's `metadata` and `spec`.
    pod: Manifest
    namespace: str | None
    # How many pods the job runs.
    count: int


def read_template(path: Path) -> Template:
    where = f"gpufabric_pod_template, {path},"
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"{where} is larger than the {MAX_FILE_BYTES // 2**20} MiB that a manifest may have.")
        workloads = [each for each in _objects(list(yaml.load_all(content, ManifestLoader))) if each["kind"] in KINDS]
    except OSError as error:
        raise InputError(f"{where} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{where} is not YAML: {cause}. Render a Helm chart first, with `helm template`.") from None
    if not workloads:
        raise InputError(f"{where} has no {', '.join(KINDS[:-1])} or {KINDS[-1]}.")

    try:
        templates = [_template(workload) for workload in workloads]
        with_gpus = [template for template in templates if asks_for_gpus(template.pod)]
    except (KeyError, IndexError, TypeError, AttributeError, ValueError):
        raise InputError(f"{where} has a workload without a well-formed pod. Check its indentation.") from None
    candidates = with_gpus or templates
    if len(candidates) > 1:
        raise InputError(f"{where} has several workloads ({listing(each['kind'] for each in workloads)}). Keep one.")
    return candidates[0]


def main_container(pod: Manifest) -> Manifest:
    """Return the container in which the job runs."""
    containers: list[Manifest] = pod["spec"]["containers"]
    named = ((pod.get("metadata") or {}).get("annotations") or {}).get(DEFAULT_CONTAINER)
    return max(containers, key=lambda container: (holds_gpus(container), container["name"] == named))


def asks_for_gpus(pod: Manifest) -> bool:
    return holds_gpus(main_container(pod))


def holds_gpus(container: Manifest) -> bool:
    has_claims = bool((container.get("resources") or {}).get("claims"))
    return has_claims or bool(gpu_count(container))


def gpu_count(container: Manifest) -> int | None:
    amounts = resources_of(container)
    counts = [str(amounts.get(vendor.kubernetes_resource)) for vendor in VENDORS]
    return sum(int(count) for count in counts if count.isdecimal()) or None


def resources_of(container: Manifest) -> dict[str, Any]:
    resources = container.get("resources") or {}
    return dict(resources.get("requests") or {}) | dict(resources.get("limits") or {})


def _objects(documents: list[Any]) -> Iterator[Manifest]:
    for document in documents:
        if isinstance(document, dict) and isinstance(document.get("items"), list):
            yield from _objects(document["items"])
        elif isinstance(document, dict) and "kind" in document:
            yield document


def _template(workload: Manifest) -> Template:
    kind, spec = workload["kind"], workload["spec"]
    if kind == "Pod":
        pod, count = workload, 1
    elif kind == "PyTorchJob":
        roles = spec["pytorchReplicaSpecs"]
        with_gpus = {name: role for name, role in roles.items() if asks_for_gpus(role["template"])} or roles
        pod = (with_gpus.get("Worker") or with_gpus["Master"])["template"]
        count = sum(int(role.get("replicas", 1)) for role in with_gpus.values())
    else:
        pod, count = spec["template"], int(spec.get(COUNT_KEYS[kind], 1))
    return Template(pod=pod, namespace=(workload.get("metadata") or {}).get("namespace"), count=max(count, 1))
