"""What two looks at a host show between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ...module_utils._model.gpu_activity import GpuActivity
from ...module_utils._model.live import Look, PortLook, RankProcess
from ...module_utils._model.rdma import RdmaPort
from .._plan.options import EVERY_PORT
from .._plan.switches.cabling import plain_name

Halt = Literal["stopped", "blocked", "ended"]


@dataclass(frozen=True, kw_only=True)
class Port:
    host: str
    name: str
    # This is None for a plain interface.
    rdma: RdmaPort | None
    seconds: float
    sent_gbit_s: float | None
    received_gbit_s: float | None
    # By how much each counter rose.
    risen: dict[str, int]
    has_counters: bool
    switch: str | None
    switch_port: str | None

    @property
    def gbit_s(self) -> float:
        return max(self.sent_gbit_s or 0, self.received_gbit_s or 0)

    @property
    def far_end(self) -> str | None:
        return f"{self.switch} port {self.switch_port}" if self.switch and self.switch_port else self.switch


@dataclass(frozen=True, kw_only=True)
class WatchedHost:
    name: str
    first: Look
    second: Look
    # The switches that the inventory names, by port.
    declared_switches: Mapping[str, str] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return self.second.read_at_seconds - self.first.read_at_seconds

    @cached_property
    def ranks(self) -> dict[int, RankProcess]:
        """Return the ranks by process id, including those that have ended since the first look."""
        return {rank.pid: rank for rank in (*self.first.ranks, *self.second.ranks)}

    @cached_property
    def ports(self) -> list[Port]:
        before = {port.name: port for port in self.first.ports}
        return [self._port(before[port.name], port) for port in self.second.ports if port.name in before]

    @cached_property
    def gpus(self) -> list[tuple[GpuActivity, GpuActivity]]:
        """Return each GPU's activity at the first and the second look."""
        before = {gpu.address: gpu for gpu in self.first.activity.gpus}
        return [(before[gpu.address], gpu) for gpu in self.second.activity.gpus if gpu.address in before]

    def ports_near(self, gpu_address: str) -> list[Port]:
        nearest = self.first.surroundings.nearest_ports.get(gpu_address, [])
        return [port for port in self.ports if port.name in nearest]

    def state_of(self, pid: int) -> Halt | None:
        """Return how a process has halted, or None. It must be stopped or blocked at both looks to count as such."""
        first, second = ({rank.pid: rank.state for rank in look.ranks}.get(pid) for look in (self.first, self.second))
        if second is None:
            # A tool that does not answer lists no process either.
            return None if self.second.driver.error else "ended"
        return second if first == second and second != "running" else None

    def _port(self, before: PortLook, after: PortLook) -> Port:
        seconds = max(after.read_at_seconds - before.read_at_seconds, 0.001)

        def rate(old: int | None, new: int | None) -> float | None:
            return None if old is None or new is None or new < old else round((new - old) * 8 / seconds / 1e9, 4)

        old = before.counters.values
        risen = {
            name: value - old[name] for name, value in after.counters.values.items() if value > old.get(name, value)
        }
        switch, switch_port = self._far_end(after)
        return Port(
            host=self.name,
            name=after.name,
            rdma=after.rdma,
            seconds=seconds,
            sent_gbit_s=rate(before.sent_bytes, after.sent_bytes),
            received_gbit_s=rate(before.received_bytes, after.received_bytes),
            risen=risen,
            has_counters=bool(old and after.counters.values),
            switch=switch,
            switch_port=switch_port,
        )

    def _far_end(self, port: PortLook) -> tuple[str | None, str | None]:
        names = (port.name, port.rdma and port.rdma.device, port.rdma and port.rdma.netdev, EVERY_PORT)
        declared = next(
            (self.declared_switches[name] for name in names if name and name in self.declared_switches), None
        )
        found = self.first.surroundings.switches.get(port.name)
        if found is None:
            return declared, None
        name = plain_name(found.name or found.identity)
        if declared not in (None, name):
            return declared, None
        return name, plain_name(found.port or "") or None
