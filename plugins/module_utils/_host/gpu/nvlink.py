"""NVLink, from what nvidia-smi prints. It names GPUs by index or UUID, and this file turns those into addresses."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence

from ..._model.gpu_links import GpuPair
from ..._parsers.nvidia_smi_links import NvlinkStatus, Topology
from ..._parsers.output import OutputError

# nvidia-smi prints the signalling rate, which is a little above what a link carries.
LINK_RATES_GBYTE_S = (20, 25, 50, 100)
# These counters are critical by DCGM's grading. NVLink 5 counts most of them after its own correction, so any count is
# abnormal.
CRITICAL_COUNTER = re.compile(
    r"replay|recovery|(?:symbol|effective|malformed packet|buffer overrun|integrity|rx(?: remote| general)?) errors",
    re.IGNORECASE,
)
# Blackwell also lists traffic, and the symbols that it corrects all the time.
ERROR_COUNTER = re.compile(r"error", re.IGNORECASE)
HARMLESS_COUNTER = re.compile(r"FEC|Raw")


def gpu_pairs(addresses: Sequence[str], topology: Topology, access: Mapping[str, Mapping[str, str]]) -> list[GpuPair]:
    """Return how each pair of GPUs is joined. `addresses` is in nvidia-smi's order, whose indexes both matrices use."""
    names = {address: f"GPU{index}" for index, address in enumerate(addresses)}
    if not set(names.values()) == set(topology.gpus) == set(access):
        raise OutputError("nvidia-smi topo does not show the GPUs that nvidia-smi lists.")
    pairs = []
    for one, other in itertools.combinations(sorted(names), 2):
        path = topology.links[names[one]][names[other]]
        links = re.fullmatch(r"NV(\d+)", path)
        both_ways = (access[names[one]][names[other]], access[names[other]][names[one]])
        refusal = next((cell for cell in both_ways if cell != "OK"), None)
        pairs.append(GpuPair(one, other, links=int(links[1]) if links else 0, path=path, no_access=refusal))
    return pairs


def link_rates(by_uuid: Mapping[str, str], statuses: Sequence[NvlinkStatus]) -> dict[str, list[float]]:
    speeds = {status.uuid: status.links for status in statuses}
    if not speeds.keys() >= by_uuid.keys():
        raise OutputError("nvidia-smi nvlink -s leaves out a GPU.")
    rates = {}
    for uuid, address in by_uuid.items():
        rates[address] = [_carried(speed) for speed in speeds[uuid] if speed]
    return rates


def critical_counters(counters: Mapping[str, int]) -> dict[str, int]:
    return {name: count for name, count in counters.items() if CRITICAL_COUNTER.search(name)}


def correctable_counters(counters: Mapping[str, int]) -> dict[str, int]:
    correctable = {}
    for name, count in counters.items():
        if ERROR_COUNTER.search(name) and not CRITICAL_COUNTER.search(name) and not HARMLESS_COUNTER.search(name):
            correctable[name] = count
    return correctable


def _carried(signalling_rate: float) -> float:
    return max((rate for rate in LINK_RATES_GBYTE_S if rate <= signalling_rate), default=0)
