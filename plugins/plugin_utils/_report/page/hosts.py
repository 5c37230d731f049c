"""Each host's facts, in the rows that the page's script unpacks. Keys would double the page's size."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from ..._core.vocabulary import DISPOSITIONS
from ..._verify.report_model import HostEntry, PortEntry

PORT_COLUMNS = (
    *("rail", "switch", "switch_port", "guid", "adapter_guid", "netdev", "address", "pci_address"),
    *("rate_gbit_s", "trouble"),
)
GPU_COLUMNS = ("address", "model", "serial", "uuid", "numa_node", "rails")
PLAIN_KEYS = ("hostname", "cluster", "status", "disposition", "interface", "address", "transport", "passed_layers")
MOST_CANDIDATES = 12
COLUMNS = {
    "port_columns": ["name", "firmware", "leaf", *PORT_COLUMNS],
    "gpu_columns": GPU_COLUMNS,
    "dispositions": DISPOSITIONS,
}


def data_ports(entry: HostEntry) -> Mapping[str, PortEntry]:
    """Return the ports that carry the data: the rails, or else the socket interface."""
    if entry.ports or not entry.interface:
        return entry.ports
    socket = PortEntry(
        rail=0,
        rate_gbit_s=entry.speed_gbit_s,
        switch=entry.switch,
        switch_port=entry.switch_port,
        address=entry.address,
    )
    return {entry.interface: socket}


def leaf_of(entry: HostEntry, port: str) -> str | None:
    """Return the port's switch, or else the leaf that was inferred from latency."""
    return data_ports(entry)[port].switch or entry.inferred_switches.get(port)


def slurm_name(name: str, entry: HostEntry) -> str:
    """Return the short host name, by which Slurm knows a node whatever the inventory calls it."""
    return (entry.hostname or "").partition(".")[0] or name


def host_row(name: str, entry: HostEntry, *, missed: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """Return a host's row. `missed` has each layer in which it missed some test, with the words for that."""
    ports = []
    for port, facts in data_ports(entry).items():
        # The script takes the switch for the leaf, where there is one.
        inferred = entry.inferred_switches.get(port)
        ports.append([port, entry.firmware.get(port), inferred, *operator.attrgetter(*PORT_COLUMNS)(facts)])
    return {key: value for key in PLAIN_KEYS if (value := getattr(entry, key)) is not None} | {
        "name": name,
        "missed": missed,
        "owed": entry.owed or [],
        "ports": ports,
        "gpus": list(map(operator.attrgetter(*GPU_COLUMNS), entry.gpus)),
        "versions": entry.versions,
        "choices": _choices(entry),
        "counters": {device: risen for device, risen in entry.counter_changes.items() if risen},
        "gpu_pairs": entry.details.get("gpu_pairs_gbyte_s", []),
        "slow_gpu_pairs": entry.details.get("slow_gpu_pairs", []),
    }


def _choices(entry: HostEntry) -> list[tuple[str, str]]:
    """Return why each interface was or was not chosen, and why each unused port is not a rail."""
    interfaces = [(each["interface"], each["reason"]) for each in entry.candidates]
    ports = [(each["port"], each["reason"]) for each in entry.rdma_candidates if not each["chosen"]]
    return interfaces[:MOST_CANDIDATES] + ports[:MOST_CANDIDATES]
