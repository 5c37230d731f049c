"""Which of the user's variables bear on a check, and whether a later run's are as strict."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from ....module_utils._model.names import natural_order
from ..._core.checks.fabric import FabricCheck
from ..._core.checks.gpu_peer import GpuPeerCheck
from ..._core.checks.jobs import JobCheck
from ..._core.checks.links import LinkCheck
from ..._core.checks.network import NetworkCheck
from ..._core.checks.platform import PlatformCheck
from ..._core.checks.run import RunCheck
from ..._core.vocabulary import Layer

ACROSS_HOSTS = (JobCheck.NCCL_PAIRS, JobCheck.NCCL_CLUSTER)
OVER_RDMA = (FabricCheck.WRITE_BANDWIDTH, FabricCheck.GPUDIRECT_BANDWIDTH)
OF_A_JOB = (PlatformCheck.MEMLOCK, PlatformCheck.SHARED_MEMORY)
# The checks whose limit, or whose subject, each variable sets.
BEARS_ON: dict[str, Collection[str]] = {
    "baseline": [RunCheck.BASELINE],
    "baseline_drop_percent": [RunCheck.BASELINE],
    "gpu_count": [PlatformCheck.GPU_COUNT],
    "rail_count": [NetworkCheck.RDMA_PORT_COUNT],
    "nvlink_count": [GpuPeerCheck.NVLINK, GpuPeerCheck.PEER_COPY, JobCheck.NCCL_NODE],
    "transport": [NetworkCheck.TRANSPORT],
    "rate_gbit_s": [NetworkCheck.RDMA_PORT_RATE, FabricCheck.TCP_BANDWIDTH, *OVER_RDMA, *ACROSS_HOSTS],
    "oversubscription": [FabricCheck.UPLINKS, *ACROSS_HOSTS],
    "mtu": [NetworkCheck.RDMA_MTU],
    **{f"{name}_version": [PlatformCheck.VERSION] for name in ("driver", "firmware", "kernel", "cuda", "nccl")},
    "shm_min_gbyte": [PlatformCheck.SHARED_MEMORY],
    "user": OF_A_JOB,
    "container_image": OF_A_JOB,
    "container_runtime": OF_A_JOB,
    "write_min_gbit_s": OVER_RDMA,
    "tcp_min_gbit_s": [FabricCheck.TCP_BANDWIDTH],
    "latency_max_us": [FabricCheck.WRITE_LATENCY],
    "gpudirect_min_gbit_s": [FabricCheck.GPUDIRECT_BANDWIDTH],
    "host_copy_min_gbyte_s": [GpuPeerCheck.HOST_COPY],
    "peer_copy_min_gbyte_s": [GpuPeerCheck.PEER_COPY],
    "nccl_node_min_gbyte_s": [JobCheck.NCCL_NODE],
    "nccl_min_gbyte_s": ACROSS_HOSTS,
    "workload_min": [JobCheck.WORKLOAD],
    "workload_max": [JobCheck.WORKLOAD],
}
# A limit that the table lacks is taken to bear on every test under load, which errs on the safe side.
LIMIT_NAME = re.compile(r"_(min|max)(_|$)")
AT_LEAST = re.compile(r"_min(_|$)|_count$|^rate_")
AT_MOST = re.compile(r"_max(_|$)|_percent$|^oversubscription$")
# These checks run only on a fabric that nobody else uses.
SATURATING_CHECKS = (FabricCheck.UPLINKS, LinkCheck.INCAST)


def variables_of(options: Mapping[str, Any], *, check: str, layer: Layer) -> dict[str, Any]:
    """Return the variables that are set and that affect the check."""
    variables = {}
    for name, value in options.items():
        is_unlisted_limit = name not in BEARS_ON and LIMIT_NAME.search(name) and layer != "platform"
        if value and (check in BEARS_ON.get(name, ()) or is_unlisted_limit):
            variables[name] = value
    return variables


def is_as_strict(name: str, value: Any, *, earlier: Any) -> bool:
    if value == earlier:
        return True
    if isinstance(value, Mapping) and isinstance(earlier, Mapping):
        return all(is_as_strict(name, value.get(key), earlier=each) for key, each in earlier.items())
    if isinstance(value, str) and isinstance(earlier, str):
        return name.endswith("_version") and natural_order(value.lstrip("~")) >= natural_order(earlier.lstrip("~"))
    if not (isinstance(value, (int, float)) and isinstance(earlier, (int, float))):
        return False
    if AT_MOST.search(name):
        return value < earlier
    return bool(AT_LEAST.search(name)) and value > earlier
