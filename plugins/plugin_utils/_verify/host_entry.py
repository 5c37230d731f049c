"""What a host's entry in verify.json says about its hardware and software."""

from __future__ import annotations

import ipaddress
from typing import Any

from ...module_utils._model.chassis import Chassis
from ...module_utils._model.gpu import Gpu
from ...module_utils._model.pci import DISTANCES
from ...module_utils._model.rdma import RdmaPort
from .._core import transports
from .._plan.wiring import Rail
from .._provision.pcie_paths import peer_paths
from .._provision.peermem_findings import mechanism
from .fleet import Host
from .layers.platform.cliques import clique_of
from .layers.platform.versions import versions_of
from .report_model import GpuEntry, HostEntry, PortEntry
from .tenant.settings import RENDEZVOUS, proven_settings


def host_entry(host: Host) -> HostEntry:
    socket, names = host.plan.wiring.socket, [rail.name for rail in host.rails]
    paths = peer_paths(host.seen.pcie, names)
    return HostEntry(
        interface=socket.interface if socket else None,
        address=socket.address if socket else None,
        speed_gbit_s=socket.speed_gbit_s if socket else None,
        switch=socket.switch if socket else None,
        switch_port=socket.switch_port if socket else None,
        transport=host.transport if socket or names else None,
        hcas=names,
        # A pod has a name of its own, and the drain must find the node.
        hostname=host.name if host.tenancy and host.tenancy.kind == "pod" else host.seen.hostname,
        **_tenants_keys(host),
        addresses=host.addresses,
        system_uuid=host.seen.system_uuid,
        booted=host.seen.booted,
        nvlink_clique=clique_of(host),
        versions=versions_of(host) | {name: tool.version for name, tool in host.tools.items() if tool.version},
        firmware={name: host.ports[name].firmware for name in names},
        settings={name: value for name, value in host.settings.items() if name.startswith("NCCL_")},
        gpudirect=mechanism(host.seen.peermem, transports.named(host.transport).has_own_gpudirect),
        iommu=paths.iommu,
        acs_redirecting_bridges=paths.redirecting,
        ports={rail.name: _port(host, rail) for rail in host.rails},
        gpus=[_gpu(host, gpu, rails) for gpu, rails in zip(host.gpu.gpus, _nearest_rails(host))],
        chassis=_chassis(host),
        candidates=host.plan.candidates,
        rdma_candidates=host.plan.rdma_candidates,
    )


def _chassis(host: Host) -> dict[str, Any]:
    chassis = host.seen.chassis or Chassis()
    return {name: getattr(chassis, name) for name in ("model", "serial", "bios_version", "memory_bytes", "cpus")}


def _tenants_keys(host: Host) -> dict[str, Any]:
    if host.tenancy and host.job_settings:
        removed = [name for name in host.job_settings.removed if name != RENDEZVOUS]
        return {"tenancy": host.tenancy.kind, "proven_settings": host.job_settings.proven, "removed_settings": removed}
    return {} if host.is_operators else {"proven_settings": proven_settings(host.plan)}


def _nearest_rails(host: Host) -> list[dict[str, str]]:
    """Return for each GPU the rails that have no nearer GPU, with their distance."""
    rails: list[dict[str, str]] = [{} for _ in host.gpu.gpus]
    for name, distances in host.distances.items():
        nearest = min(distances, key=DISTANCES.index, default=None)
        for own, distance in zip(rails, distances):
            if distance == nearest:
                own[name] = distance
    return rails


def _gpu(host: Host, gpu: Gpu, rails: dict[str, str]) -> GpuEntry:
    status = host.gpu_status.get(gpu.pci.address)
    return GpuEntry(
        address=gpu.pci.address,
        model=gpu.model,
        serial=status.serial if status else None,
        vbios=status.vbios if status else None,
        uuid=gpu.uuid,
        numa_node=gpu.pci.numa_node,
        rails=rails,
    )


def _port(host: Host, rail: Rail) -> PortEntry:
    port = host.ports[rail.name]
    is_infiniband = port.link_layer == "InfiniBand"
    return PortEntry(
        state=port.state,
        link_layer=port.link_layer,
        rail=rail.lane,
        rate_gbit_s=rail.rate_gbit_s,
        trouble=rail.trouble,
        switch=rail.switch,
        switch_port=rail.switch_port,
        adapter_guid=port.adapter_guid,
        guid=_port_guid(port) if is_infiniband else None,
        netdev=None if is_infiniband else port.netdev,
        address=None if is_infiniband else _port_address(port, rail),
        pci_address=port.pci.address if port.pci else None,
        pcie_gt_s=port.pci.link_speed_gt_s if port.pci else None,
        pcie_width=port.pci.link_width if port.pci else None,
    )


def _port_guid(port: RdmaPort) -> str | None:
    """Return the port's GUID, which is the lower half of its first GID."""
    return port.gids[0].gid[-19:] if port.gids else None


def _port_address(port: RdmaPort, rail: Rail) -> str | None:
    for gid in port.gids:
        if gid.index == rail.gid_index:
            address = ipaddress.IPv6Address(gid.gid)
            return str(address.ipv4_mapped or address)
    return None
