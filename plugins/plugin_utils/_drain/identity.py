"""Check that a scheduler's node is the machine that a report measured. Two clusters may have the same names."""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Iterable
from datetime import timedelta

from .._core.words import listing
from .._verify.clearing.machine import is_of_another_cluster, is_same_machine
from .._verify.clearing.run_view import HostView, stored_time
from .hold import time_text
from .schedulers.scheduler import Node

# munge refuses clocks that differ by more than five minutes.
BOOT_SKEW = timedelta(minutes=10)
Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def why_another_machine(host: HostView, node: Node) -> str | None:
    """Return why the node is not the host that was measured, or None where nothing shows that they differ."""
    if node.hold and is_same_machine(node.hold.machine, host.machine):
        return None
    if node.hold and is_of_another_cluster(node.hold.machine, host.machine):
        return "it was drained as another machine, of another inventory"
    system_uuid = host.entry.get("system_uuid")
    if system_uuid and node.system_uuid:
        is_same = system_uuid.lower() == node.system_uuid.lower()
        return None if is_same else f"its system UUID is {node.system_uuid}, and the host's is {system_uuid}"
    return _other_domain(host, node) or _other_address(host, node) or _other_boot(host, node)


def _other_domain(host: HostView, node: Node) -> str | None:
    """Return a reason if the node is in another DNS domain than the host, although the inventory's name matched."""
    own = str(host.entry.get("hostname")).lower()
    label, _, domain = own.partition(".")
    names = [name.lower() for name in (node.name, *node.aliases)]
    in_other_domains = [name for name in names if name.startswith(f"{label}.")]
    if domain and in_other_domains and own not in names and not _addresses(names) & _own_addresses(host):
        return f"it is {in_other_domains[0]}, and the host is {own}"
    return None


def _other_address(host: HostView, node: Node) -> str | None:
    own, known = _own_addresses(host), _addresses(node.aliases)
    # A cloud gives a machine a public address that none of its interfaces has.
    private = [address for address in known if not (address.is_global or address.is_loopback)]
    # A pod has addresses of its own, and its node was named by Kubernetes itself.
    if own and private and own.isdisjoint(known) and host.entry.get("tenancy") != "pod":
        return f"it is at {listing(map(str, private))}, which the host does not have"
    return None


def _other_boot(host: HostView, node: Node) -> str | None:
    """Return a reason if the boot times differ. A node that has booted since the run began shows nothing."""
    if not (node.booted and host.entry.get("booted")) or node.booted > host.run.period.started:
        return None
    booted = stored_time(host.entry["booted"])
    if abs(booted - node.booted) > BOOT_SKEW:
        return f"it booted at {time_text(node.booted)}, and the host at {time_text(booted)}"
    return None


def _own_addresses(host: HostView) -> set[Address]:
    """Return the host's addresses. The first reports have only the one that NCCL would take from each interface."""
    of_candidates = [each["address"] for each in host.entry.get("candidates", ())]
    return _addresses([*host.entry.get("addresses", ()), *of_candidates])


def _addresses(names: Iterable[str]) -> set[Address]:
    addresses = set()
    for name in names:
        with contextlib.suppress(ValueError):
            addresses.add(ipaddress.ip_address(name))
    return addresses
