"""How a node does GPUDirect RDMA, and what setting it up has found."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

FIRST_DMABUF_DRIVER = 515
FIRST_DMABUF_KERNEL = (5, 12)


@dataclass(frozen=True)
class PeermemFacts:
    kernel: str
    driver_version: str | None = None
    # This is False for a GPU whose maker offers no GPUDirect RDMA at all.
    supported: bool = True
    open_driver: bool = False
    # The GPU driver itself offers its memory to the RDMA stack, so there is no module to load.
    in_driver: bool = False
    loaded: bool = False
    legacy_loaded: bool = False
    # The name under which the module is installed for this kernel, and what modinfo says of it.
    module: str | None = None
    module_version: str | None = None
    module_depends: list[str] = field(default_factory=list)

    @property
    def can_use_dmabuf(self) -> bool:
        kernel = tuple(map(int, re.findall(r"\d+", self.kernel)[:2]))
        if kernel < FIRST_DMABUF_KERNEL:
            return False
        if self.in_driver:
            return True
        branch = int((self.driver_version or "0").partition(".")[0])
        return self.open_driver and branch >= FIRST_DMABUF_DRIVER


@dataclass(frozen=True)
class LoadFailure:
    message: str
    kernel_log: str


@dataclass(frozen=True)
class Service:
    name: str
    installed: bool = False
    needs_reload: bool = False
    # The memlock limit that its next start gets, and the one that it has now if it runs, in bytes or "unlimited".
    configured_limit: str | None = None
    running_limit: str | None = None


@dataclass(frozen=True)
class Transaction:
    # Every package at its exact version, so that the install is the one that was checked.
    install: list[str] = field(default_factory=list)
    refusal: str | None = None


@dataclass
class Setup:
    """What was found and done."""

    has_gpus: bool = False
    has_rdma: bool = False
    # EFA's driver has its own way to GPU memory.
    only_efa: bool = False
    facts: PeermemFacts | None = None
    # In check mode, these say what would have happened.
    newly_loaded: bool = False
    new_login_limits: bool = False
    failure: LoadFailure | None = None
    transaction: Transaction = field(default_factory=Transaction)
    services: list[Service] = field(default_factory=list)
    rival_limits: list[str] = field(default_factory=list)
    # Why the node is busy, where a running job kept us from telling systemd of our files.
    busy: str | None = None
