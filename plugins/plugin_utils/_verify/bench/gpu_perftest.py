"""ib_write_bw from and to GPU memory, which takes a build with CUDA or ROCm."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ..._core.limit import Limit
from ..._plan.wiring import Rail
from ..._provision.peermem_findings import mechanism
from ..blame.parts import Pair, Part, Reading
from ..fleet import Host
from ..run import flows
from ..run.session import Session
from .point_to_point import perftest_problem, perftest_tools, result_context, write_bandwidth
from .port_test import TEST, PortTest

BINARY = "ib_write_bw"


def why_unfit(host: Host) -> str | None:
    """Return why the host's perftest cannot measure GPU memory, or None if it can. The host must have the binary."""
    vendor, offered = host.gpu.vendor, host.tools[BINARY].options
    if vendor.perftest.by_index not in offered and vendor.perftest.by_address not in offered:
        return f"Its {BINARY} was built without {vendor.runtime}, as the distributions' builds are."
    if _needs_dmabuf(host) and vendor.perftest.dmabuf not in offered:
        return f"It reaches GPU memory by DMA-BUF only, and its {BINARY} has no {vendor.perftest.dmabuf}."
    if perftest_tools(host).bandwidth not in host.tools:
        return f"Its adapters cannot write, and it lacks {perftest_tools(host).bandwidth}."
    if too_old := perftest_problem(host):
        return f"{too_old.summary} {too_old.remedy}"
    return None


def can_measure(host: Host) -> bool:
    return BINARY in host.tools and why_unfit(host) is None


class GpuPerftest(PortTest):
    def __init__(self, session: Session) -> None:
        self._session, self._hosts = session, session.fleet.hosts
        in_gpu_memory = functools.partial(_in_gpu_memory, self._hosts)
        self._test = write_bandwidth(session.fleet, session.hardware, TEST, in_gpu_memory)

    def limit(self, host: Host, rail: Rail) -> Limit:
        return self._session.hardware.gpudirect_limit(host, rail)

    def measure(self, pairs: Sequence[Pair], retest: bool) -> list[list[Reading]]:
        return flows.measure(self._session, self._test, pairs, retest)

    def is_gone(self, part: Part) -> bool:
        return self._session.is_absent(part.host)

    def context(self, part: Part) -> dict[str, Any]:
        return result_context(self._session.hardware, self._hosts[part.host], part, memory="gpu")

    def commands(self, pair: Pair) -> list[str]:
        return flows.reproduction(self._session, self._test)(pair)


def _in_gpu_memory(hosts: Mapping[str, Host], part: Part) -> tuple[list[str], dict[str, str]]:
    host = hosts[part.host]
    gpu, vendor = host.gpu_near(str(part.device)), host.gpu.vendor
    arguments = vendor.perftest.arguments(
        index=host.gpu.index_of(gpu),
        address=gpu.pci.address,
        dmabuf=_needs_dmabuf(host),
        offered=host.tools[BINARY].options,
    )
    if arguments is None:
        raise LookupError(why_unfit(host))
    return arguments, dict(vendor.order_environment)


def _needs_dmabuf(host: Host) -> bool:
    return mechanism(host.seen.peermem, host.traits.has_own_gpudirect) == "dmabuf"
