"""The GPUs that a scheduler has granted to the job that we run in. Sysfs lists the other tenants' too."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeVar

from ..._model.gpu import DriverStatus, GpuIdentity
from ..._model.gpu_links import Interconnect, LinkCounters
from ..._model.pci import PciDevice
from ..._system.rights import tenancy_kind
from .devices import find_gpus
from .discovery import driver_for, read_gpu_status

Value = TypeVar("Value")


@functools.cache
def own_gpus() -> list[PciDevice]:
    """Return the job's own GPUs. The first answer is cached, so a GPU that vanishes under load is still ours."""
    gpus = find_gpus()
    if not gpus or tenancy_kind() is None:
        return gpus
    driver = driver_for(gpus)
    # A control group or a container hides the others from the driver's tools. Without either, a variable does.
    listed, _ = driver.identify()
    values = (os.environ.get(name) for name in driver.vendor.visibility_variables)
    granted = visible_gpus(listed, next(filter(None, values), None))
    # If the driver lists no GPU, keep them all, so that its error is reported.
    return [gpu for gpu in gpus if gpu.address in granted] if listed else gpus


def visible_gpus(listed: Mapping[str, GpuIdentity], variable: str | None) -> list[str]:
    """Return the addresses that a value such as CUDA_VISIBLE_DEVICES=2,3 leaves. It may hold prefixes of UUIDs too."""
    entries = [entry.strip() for entry in (variable or "").split(",") if entry.strip()]
    # A MIG slice has a UUID of its own, and works only where the other GPUs are hidden anyway.
    if not entries or any(entry == "all" or entry.startswith("MIG-") for entry in entries):
        return list(listed)
    uuids = tuple(entry for entry in entries if entry.startswith("GPU-"))
    visible = []
    for address, gpu in listed.items():
        if str(gpu.index) in entries or (gpu.uuid or "").startswith(uuids):
            visible.append(address)
    return visible


def others_gpus() -> set[str]:
    if tenancy_kind() is None:
        return set()
    return {gpu.address for gpu in find_gpus()} - {gpu.address for gpu in own_gpus()}


def read_own_status() -> DriverStatus:
    status, others = read_gpu_status(own_gpus()), others_gpus()
    return replace(
        status,
        gpus=[gpu for gpu in status.gpus if gpu.address not in others],
        logged_errors=[error for error in status.logged_errors if error.address not in others],
    )


def read_own_interconnect() -> Interconnect:
    found, others = driver_for(own_gpus()).read_interconnect(), others_gpus()
    pairs = [pair for pair in found.pairs if others.isdisjoint((pair.one, pair.other))]
    return replace(found, pairs=pairs, link_rates=_without(found.link_rates, others))


def read_own_link_counters() -> LinkCounters:
    found, others = driver_for(own_gpus()).read_link_counters(), others_gpus()
    return replace(found, critical=_without(found.critical, others), correctable=_without(found.correctable, others))


def _without(by_address: Mapping[str, Value], addresses: Collection[str]) -> dict[str, Value]:
    return {address: value for address, value in by_address.items() if address not in addresses}
