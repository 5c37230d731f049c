"""Gather every fact that planning needs from this node, and start the listener that its peers probe."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._host.gpu.discovery import read_gpus
from .._host.nics import read_arp_settings, read_network
from .._host.rdma import read_rdma, withheld_devices
from .._host.switches import read_cabling
from .._host.tenancy import read_tenancy
from .._model.addresses import rail_address, selectable_addresses, shadowed_addresses
from .._model.jobs import SCRATCH_PLACES
from .._model.network import NetworkFacts
from .._model.rdma import RdmaFacts
from .._model.state import SAVED_PLAN
from .._model.survey import Survey
from .._system.managed_files import read_file, split_block
from .._system.netlink import open_netlink
from .._system.rights import is_operator
from .._system.state import NodeError, read_state
from .libnccl import read_nccl
from .listener import start_listener


def take_survey(*, nccl_library: str | None, listen_seconds: int) -> dict[str, Any]:
    """Return a `Survey` as plain data."""
    saved_plan = read_state(SAVED_PLAN)
    with open_netlink() as netlink:
        network = read_network(netlink)
    rdma = read_rdma()
    gpu = read_gpus(rdma.ports)
    rail_netdevs = _rail_netdevs(network, rdma)
    nccl_conf, site_nccl_conf = _read_conf(Path(gpu.vendor.settings_file))
    survey = Survey(
        network=network,
        rdma=rdma,
        gpu=gpu,
        nccl=read_nccl(nccl_library),
        cabling=read_cabling(rdma),
        arp={name: read_arp_settings(name) for name in rail_netdevs.values()},
        nccl_conf=nccl_conf.decode(errors="replace"),
        site_nccl_conf=site_nccl_conf.decode(errors="replace"),
        unfit_scratch_places=[place for place in SCRATCH_PLACES if not _can_hold_programs(place)],
        is_operator=is_operator(),
        tenancy=read_tenancy(),
        withheld_devices=withheld_devices(),
        # This comes last, so that no failure above leaves a listener behind.
        listener=start_listener(_socket_addresses(network), rail_netdevs, listen_seconds),
    )
    return {**asdict(survey), "saved_plan": saved_plan}


def _socket_addresses(network: NetworkFacts) -> set[str]:
    addresses = {address.address for _, address in shadowed_addresses(network)}
    for interface in network.interfaces:
        addresses.update(address.address for address in selectable_addresses(interface))
    return addresses


def _rail_netdevs(network: NetworkFacts, rdma: RdmaFacts) -> dict[str, str]:
    """Return the interface that holds each RoCE port's address, by that address."""
    netdevs = {}
    for port in rdma.ports:
        if held := rail_address(port, network):
            interface, address = held
            netdevs[address.address] = interface.name
    return netdevs


def _can_hold_programs(folder: str) -> bool:
    return os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_NOEXEC


def _read_conf(path: Path) -> tuple[bytes, bytes]:
    """Return the whole file, and the site's own lines in it."""
    try:
        content = read_file(path) or b""
        return content, split_block(content, path)[1]
    except (NodeError, OSError):
        # The step that writes or judges the file names the cause.
        return b"", b""
