"""What the other steps need to know about a transport."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ....module_utils._model.rdma import RdmaPort
from ..limit import Limit
from ..vocabulary import Transport

CounterKind = Literal["healthy", "loss", "physical"]


@dataclass(frozen=True)
class Remedies:
    # The remedy for a port that is slow or fails with every partner.
    port: str
    # The remedy for a path between hosts whose own ports work.
    path: str
    # The remedy for a fault that all hosts share.
    fleet: str
    link_errors: str
    packet_loss: str
    # The remedy for a job that used another network.
    fallback: str


class Traits(Protocol):
    name: Transport
    title: str
    remedies: Remedies
    # The kernel module that makes an adapter an RDMA device.
    driver: str | None = None
    uses_rdma: bool = True
    # NCCL drives the ports itself, so NCCL_IB_* applies and its log lists them.
    uses_nccl_ib: bool = False
    # A port is a network interface too. It needs an IP address, may hold the default route, and can be probed.
    ports_have_addresses: bool = False
    # A port may have several planes behind it, and state the rate of one.
    may_hide_planes: bool = False
    # NCCL reaches it only through aws-ofi-nccl.
    needs_ofi_plugin: bool = False
    # Its driver reaches GPU memory without a peer memory module.
    has_own_gpudirect: bool = False
    # The resource that a pod requests, one for each port, where the transport has a device plugin of its own.
    kubernetes_resource: str | None = None
    # The oldest perftest that can measure the transport, as `--version` prints it.
    oldest_perftest: tuple[int, int] | None = None

    def recognises(self, port: RdmaPort) -> bool: ...

    def why_inactive(self, port: RdmaPort) -> str:
        return f"its state is {port.state or 'unreadable'} ({port.physical_state or 'unknown'})"

    def states_true_rate(self, port: RdmaPort) -> bool:
        """Return False where the port's stated rate is a driver's constant, so traffic may be faster or slower."""
        return True

    def can_write(self, port: RdmaPort) -> bool:
        """Return whether the adapter has RDMA write. One without it is measured with sends."""
        return True

    def nccl_settings(self, ports: Sequence[str]) -> dict[str, str]:
        """Return the settings that make NCCL use exactly these ports."""
        return {}

    def fabric(self, port: RdmaPort, lane: int) -> Hashable:
        """Return a key that is equal for ports that can be expected to reach each other."""
        return self.name

    def perftest_arguments(self, *, settings: Mapping[str, str], gid_index: int | None, latency: bool) -> list[str]:
        """Return the arguments that make perftest send as a job with these NCCL settings does."""
        return []

    def latency_limit(self, *, on_grace: bool) -> Limit:
        return Limit(None, f"{self.title} has no default")

    def counter_interface(self, port: RdmaPort) -> str | None:
        """Return the network interface whose counters also cover this port, if there is one."""
        return None

    def counter_kind(self, counter: str) -> CounterKind | None:
        """Return the kind of a counter that only this transport has, or None for any other counter."""
        return None

    def carried(self, *, network: str, provider: str | None) -> bool:
        """Return whether a job used this transport, given the network and the libfabric provider that its log names."""
        ...
