"""The InfiniBand transport."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from ....module_utils._model.rdma import RdmaPort
from ..vocabulary import Transport
from .traits import Remedies
from .verbs import FALLBACK_REMEDY, Verbs, flags_for

# Some ports insist on a global routing header. NCCL asks the port, but perftest sends one only when given a GID.
WITH_GLOBAL_HEADER = ("-x", "0")
# Within a subnet NCCL's GID index and traffic class play no part.
PERFTEST_FLAGS = {"NCCL_IB_SL": "-S", "NCCL_IB_PKEY": "--pkey_index"}


class InfiniBand(Verbs):
    name: Transport = "ib"
    title = "InfiniBand"
    driver = "mlx5_ib, or the adapter's own"
    remedies = Remedies(
        port="Check its cable, switch port and PCIe link. ibdiagnet shows the link's errors.",
        path="Check the switches and links between them; run ibdiagnet and ibtracert.",
        fleet="Look for what the hosts share: switches, MTU, firmware, PCIe settings, the IOMMU. Run ibdiagnet.",
        link_errors="Clean or replace its cable and transceiver. ibdiagnet shows the link's error rate.",
        packet_loss="Run ibdiagnet to find the link that drops them. The loss may be at another port.",
        fallback=FALLBACK_REMEDY,
    )

    def recognises(self, port: RdmaPort) -> bool:
        return port.link_layer == "InfiniBand"

    def why_inactive(self, port: RdmaPort) -> str:
        state = super().why_inactive(port)
        return f"{state}; no subnet manager has configured it" if port.state == "INIT" else state

    def fabric(self, port: RdmaPort, lane: int) -> Hashable:
        return port.subnet_prefix or self.name

    def perftest_arguments(self, *, settings: Mapping[str, str], gid_index: int | None, latency: bool) -> list[str]:
        return [*WITH_GLOBAL_HEADER, *flags_for(settings, PERFTEST_FLAGS)]
