"""Advise the settings that the chosen rails need besides their names. None of them is set unasked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Advice, Finding
from ..._core.words import counted, in_order, listing
from .cables import uncabled_pair
from .choice import RailChoice
from .gids import routable_gids
from .ports import Port, is_bond

SUBNET_AWARE_SINCE = "2.30.7"
# NCCL compares this many bits of two addresses, whatever their netmasks are.
SUBNET_AWARE_PREFIX_LENGTH = 24


def rail_advice(choice: RailChoice) -> Iterator[Finding]:
    rails = choice.working_rails
    if choice.reach.rails_are_separate(choice.rails) or (len(choice.fabrics) > 1 and rails):
        yield _advise(
            rails,
            summary=(
                f"Rails do not all reach each other ({_names(rails)}), "
                "but NCCL connects across rails, and some collectives hang."
            ),
            advice=Advice("NCCL_CROSS_NIC", "0"),
        )
    if bonds := list(filter(is_bond, rails)):
        yield _advise(
            bonds,
            summary=f"One queue pair travels on only one member of a bond ({_names(bonds)}).",
            advice=Advice("NCCL_IB_QPS_PER_CONNECTION"),
            suggestion="2 (or more; measure it)",
        )
    unpinned = [port for port in rails if port.node.options.gid_index is None]
    if ipv6_only := [port for port in unpinned if port.ip and port.ip.subnet.family == "ipv6"]:
        yield _advise(
            ipv6_only,
            summary=f"NCCL looks for an IPv4 GID, and there is only IPv6 on {_names(ipv6_only)}.",
            advice=Advice("NCCL_IB_ADDR_FAMILY", "AF_INET6"),
        )
    if ambiguous := list(filter(_has_several_addresses, unpinned)):
        yield _advise(
            ambiguous,
            summary=f"NCCL has several addresses to choose from on {_names(ambiguous)}.",
            advice=Advice("NCCL_IB_ADDR_RANGE"),
            suggestion="the rails' subnet",
        )
    if cabled := [port for port in rails if port.peer]:
        yield from _switchless_advice(cabled, choice)


def _advise(ports: Sequence[Port], *, summary: str, advice: Advice, suggestion: str | None = None) -> Finding:
    return Finding(
        check=NetworkCheck.RDMA_ADVICE,
        status="warn",
        subject=_hosts_of(ports),
        summary=summary,
        remedy=f"Add {advice.name}: {suggestion or advice.value} to nccl_config_settings.",
        advice=advice,
    )


def _hosts_of(ports: Sequence[Port]) -> subjects.Fleet:
    return subjects.Fleet(in_order(port.host for port in ports))


def _names(ports: Sequence[Port]) -> str:
    return listing(port.name for port in ports)


def _has_several_addresses(port: Port) -> bool:
    return len({gid.gid for gid in routable_gids(port)}) > 1


def _switchless_advice(cabled: Sequence[Port], choice: RailChoice) -> Iterator[Finding]:
    hosts = _hosts_of(cabled)
    yield Finding(
        check=NetworkCheck.SWITCHLESS,
        status="warn",
        subject=hosts,
        summary=(
            f"{counted(len(hosts.hosts), 'host')} are cabled to each other with no switch, as in a ring. "
            "By default NCCL takes a port that has no cable to the peer, and the job hangs."
        ),
        remedy=(
            f"Use NCCL {SUBNET_AWARE_SINCE} or later, "
            "and add NCCL_IB_SUBNET_AWARE_ROUTING: 1 and NCCL_NET_PLUGIN: none to nccl_config_settings."
        ),
        advice=Advice("NCCL_IB_SUBNET_AWARE_ROUTING", "1"),
    )
    if too_old := [port for port in cabled if _is_too_old(port.node.survey.nccl.version)]:
        yield Finding(
            check=NetworkCheck.SWITCHLESS,
            status="warn",
            subject=_hosts_of(too_old),
            summary=(
                f"The NCCL on {listing(port.host for port in too_old)} does not know NCCL_IB_SUBNET_AWARE_ROUTING, "
                "which hosts without a switch need."
            ),
            remedy=f"Upgrade to NCCL {SUBNET_AWARE_SINCE} or later, or bring it in the job's container image.",
        )
    if length := _prefix_length_needed(cabled):
        yield _advise(
            cabled,
            summary=f"NCCL tells cables apart by /{SUBNET_AWARE_PREFIX_LENGTH}, and their subnets are /{length}.",
            advice=Advice("NCCL_IB_SUBNET_PREFIX_LEN", str(length)),
        )
    all_working = len(choice.working_rails) == len(choice.all_rails)
    if all_working and (pair := uncabled_pair(choice.rails)):
        yield Finding(
            check=NetworkCheck.SWITCHLESS,
            status="warn",
            subject=hosts,
            summary=f"{pair[0]} and {pair[1]} have no cable between them, and no host forwards RDMA for another.",
            remedy="A job that connects such a pair hangs. Cable every pair, or use a switch.",
        )


def _is_too_old(version: str | None) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(part) for part in text.split(".")]

    return version is not None and numbers(version) < numbers(SUBNET_AWARE_SINCE)


def _prefix_length_needed(cabled: Sequence[Port]) -> int | None:
    """Return the prefix length that puts each cable in a subnet of its own, or None if NCCL's default does."""
    addresses = [port.ip for port in cabled if port.ip and port.ip.subnet.family == "ipv4"]
    seen = {(ip.subnet, ip.number >> (32 - SUBNET_AWARE_PREFIX_LENGTH)) for ip in addresses}
    subnets = {subnet for subnet, _ in seen}
    as_nccl_sees_them = {leading_bits for _, leading_bits in seen}
    if len(seen) == len(subnets) == len(as_nccl_sees_them):
        return None
    return max(subnet.length for subnet in subnets)
