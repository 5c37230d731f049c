"""AWS's Elastic Fabric Adapter, which NCCL reaches through libfabric."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils._model.rdma import RdmaPort, is_efa
from ..vocabulary import Transport
from .traits import CounterKind, Remedies, Traits

SECURITY_GROUP = (
    "The security group must allow all traffic from and to itself, inbound and outbound; "
    "a rule for 0.0.0.0/0 does not cover EFA."
)
# The driver states this rate for an adapter that does not tell its own. The in-tree driver states it for all.
DEFAULT_RATE_GBIT_S = 100
# The adapter of p4d, p4de, p3dn, g4dn and g5.
FIRST_GENERATION = "0xefa0"
COUNTERS: dict[str, CounterKind] = {
    # SRD sprays packets over many paths, and sends some again on a healthy network.
    "retrans_pkts": "healthy",
    "retrans_bytes": "healthy",
    "retrans_timeout_events": "loss",
    "unresponsive_remote_events": "loss",
    "impaired_remote_conn_events": "loss",
    # Calls that the driver refused, as when a library tries out a feature. No packet is lost by them.
    **dict.fromkeys(("cmds_err", "mmap_err", "reg_mr_err", "alloc_pd_err", "alloc_ucontext_err"), "healthy"),
    **dict.fromkeys(("create_qp_err", "create_cq_err", "create_ah_err"), "healthy"),
}


class Efa(Traits):
    name: Transport = "efa"
    title = "EFA"
    driver = "efa"
    needs_ofi_plugin = True
    has_own_gpudirect = True
    kubernetes_resource = "vpc.amazonaws.com/efa"
    # This is release 23.07, the first that writes over SRD.
    oldest_perftest = (6, 16)
    remedies = Remedies(
        port=f"{SECURITY_GROUP} If its interface has such a group, stop and start the instance, or report it to AWS.",
        path=f"{SECURITY_GROUP} The instances must be in one Availability Zone, and best in one placement group.",
        fleet=f"{SECURITY_GROUP} Then check that the instances share an Availability Zone and a placement group.",
        link_errors="Stop and start the instance to move it to other hardware, or report it to AWS.",
        packet_loss=f"A peer did not answer in time. {SECURITY_GROUP}",
        fallback=(
            "Give the job /dev/infiniband, libfabric and aws-ofi-nccl, and set no FI_PROVIDER but efa. "
            "`fi_info -p efa -t FI_EP_RDM` must list the adapters."
        ),
    )

    def recognises(self, port: RdmaPort) -> bool:
        return is_efa(port.pci)

    def states_true_rate(self, port: RdmaPort) -> bool:
        return port.rate_gbit_s != DEFAULT_RATE_GBIT_S

    def can_write(self, port: RdmaPort) -> bool:
        return port.pci is None or port.pci.device_id != FIRST_GENERATION

    def perftest_arguments(self, *, settings: Mapping[str, str], gid_index: int | None, latency: bool) -> list[str]:
        arguments = ["-c", "SRD", "-x", "0"]
        # A latency test sends inline unless told not to, and SRD writes cannot before release 26.04.
        return [*arguments, "-I", "0"] if latency else arguments

    def counter_kind(self, counter: str) -> CounterKind | None:
        return COUNTERS.get(counter)

    def carried(self, *, network: str, provider: str | None) -> bool:
        # Without a working adapter libfabric can take its TCP provider, and NCCL still names the plugin.
        through_libfabric = "Libfabric" in network or "OFI" in network
        return through_libfabric and provider in (None, "efa")
