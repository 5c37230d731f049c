"""Check that the InfiniBand partition key that NCCL takes lets each rail reach its peers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.transports.verbs import number_in
from ..._core.words import listing
from .ports import Port

# A key's top bit marks a full member. Two limited members of a partition cannot talk to each other.
FULL_MEMBER, PARTITION = 0x8000, 0x7FFF


def unusable_keys(rails: Sequence[Port]) -> dict[Port, str]:
    """Return the rails whose partition key cannot work, each with the reason."""
    by_fabric = defaultdict(list)
    for port in rails:
        if port.facts.partition_keys:
            by_fabric[port.fabric].append(port)
    unusable: dict[Port, str] = {}
    for ports in by_fabric.values():
        unusable |= _unusable_on_one_fabric(ports)
    return unusable


def partition_findings(unusable: Mapping[Port, str], rails: Sequence[Port]) -> Iterator[Finding]:
    """Warn of unusable keys. The list of ports is right all the same, so only verification makes these failures."""
    by_host = defaultdict(list)
    for port in unusable:
        by_host[port.host].append(port)
    held = [{key & PARTITION for key in port.facts.partition_keys} for port in rails if port.facts.partition_keys]
    shared = set.intersection(*held) - {0} if held else set()
    rails_of = defaultdict(list)
    for port in rails:
        rails_of[port.host].append(port)
    for host, ports in by_host.items():
        index = _usable_index(rails_of[host], shared)
        remedy = "Have the subnet manager make these ports full members of the peers' partition."
        if index is not None and index != _index(ports[0]):
            remedy = f"Add NCCL_IB_PKEY: {index} to nccl_config_settings. It is the index, not the key."
        yield Finding(
            check=NetworkCheck.PARTITION_KEY,
            status="warn",
            subject=subjects.Host(host),
            summary=f"NCCL cannot use {listing(port.name for port in ports)}: {unusable[ports[0]]}.",
            remedy=remedy,
        )


def _unusable_on_one_fabric(ports: Sequence[Port]) -> dict[Port, str]:
    host_count = len({port.host for port in ports})
    members, limited_members = defaultdict(set), defaultdict(set)
    for port in ports:
        key = _key_at(port, _index(port))
        members[key & PARTITION].add(port.host)
        if not key & FULL_MEMBER:
            limited_members[key].add(port.host)
    unusable = {}
    for port in ports:
        key = _key_at(port, _index(port))
        entry = f"the partition key at index {_index(port)} (NCCL_IB_PKEY)"
        if not key & PARTITION:
            unusable[port] = f"{entry} is empty"
        elif 2 * len(members[key & PARTITION]) <= host_count:
            unusable[port] = f"{entry} is {key:#06x}, and most hosts take another"
        elif len(limited_members[key]) > 1:
            unusable[port] = f"{entry} is {key:#06x}, and limited members of a partition cannot reach each other"
    return unusable


def _usable_index(own: Sequence[Port], shared: set[int]) -> int | None:
    """Return the first index whose key works on all of a host's ports, because NCCL takes one index for them all."""
    for index in range(len(own[0].facts.partition_keys)):
        keys = [_key_at(port, index) for port in own]
        if all(key & FULL_MEMBER and key & PARTITION in shared for key in keys):
            return index
    return None


def _index(port: Port) -> int:
    return number_in(port.node.settings, "NCCL_IB_PKEY") or 0


def _key_at(port: Port, index: int) -> int:
    keys = port.facts.partition_keys
    return keys[index] if index < len(keys) else 0
