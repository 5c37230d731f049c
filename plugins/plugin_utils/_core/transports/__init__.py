"""The networks that carry NCCL's data. What is particular to one of them stands in its own file."""

from __future__ import annotations

from ....module_utils._model.pci import PciDevice
from ....module_utils._model.rdma import RdmaPort, is_efa
from .efa import Efa
from .infiniband import InfiniBand
from .roce import Roce
from .tcp import Tcp
from .traits import Traits

# The best transport comes first. This order decides between ports that are otherwise equal.
ALL: tuple[Traits, ...] = (Efa(), InfiniBand(), Roce(), Tcp())
_BY_NAME: dict[str, Traits] = {traits.name: traits for traits in ALL}


def named(name: str | None) -> Traits:
    """Return the transport with this name. A host that has no transport yet counts as one on TCP."""
    return _BY_NAME[name or "tcp"]


def of_port(port: RdmaPort) -> Traits | None:
    """Return the transport of an RDMA port, or None if NCCL cannot use the port."""
    return next((traits for traits in ALL if traits.recognises(port)), None)


def of_adapter_without_driver(adapter: PciDevice) -> Traits:
    """Return EFA or InfiniBand, the only two transports that an adapter's PCI function alone can show."""
    return named("efa" if is_efa(adapter) else "ib")


def preference(name: str) -> int:
    """Return a transport's rank, where a higher number is a better transport."""
    return -ALL.index(named(name))
