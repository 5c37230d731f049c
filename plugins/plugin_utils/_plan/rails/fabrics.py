"""Tell InfiniBand subnets apart, and choose those that the rails are on."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from ....module_utils._model.pci import DISTANCES, distance
from ..._core.majority import commonest
from .ports import Port, Slot


def label_fabrics(ports: Iterable[Port]) -> None:
    """Label each port with its InfiniBand subnet.

    Subnets mostly keep the default prefix, and their managers' LIDs can be equal by chance. A GUID cannot.
    """
    on_a_subnet = [port for port in ports if port.facts.subnet_prefix]
    for port in on_a_subnet:
        port.fabric = port.facts.subnet_prefix
    _split_by(_manager_lid, on_a_subnet)
    _split_by(_manager_guid, on_a_subnet)


def choose_fabrics(alike: Mapping[str, list[Port]]) -> set[str | None]:
    """Return the largest subnet, and any other that most of its hosts use as a further plane or to get near a GPU."""
    sizes: Counter[str | None] = Counter()
    for own in alike.values():
        sizes.update(port.fabric for port in own)
    if not sizes:
        return set()
    main = min(sizes, key=lambda fabric: (-sizes[fabric], fabric or ""))
    needed: Counter[str | None] = Counter()
    for own in alike.values():
        if any(port.fabric == main for port in own):
            needed.update({main} | _nearer_fabrics(own, main) | _further_planes(own, main))
    return {fabric for fabric, count in needed.items() if 2 * count > needed[main]}


def usual_fabrics(rails: Iterable[Port], chosen: set[str | None]) -> dict[Slot, str]:
    """Return for each slot the subnet that most of its working rails are on."""
    counts: dict[Slot, Counter[str]] = defaultdict(Counter)
    for port in rails:
        if port.fabric and not port.trouble:
            counts[port.slot][port.fabric] += 1
    usual = {}
    for slot, fabrics in counts.items():
        ranks = [(-count, fabric not in chosen, fabric) for fabric, count in fabrics.items()]
        usual[slot] = min(ranks)[-1]
    return usual


def _manager_lid(port: Port) -> str | None:
    lid = port.facts.subnet_manager_lid
    # A port that is down keeps the LID of its last subnet manager.
    return f"manager at LID {lid}" if lid and port.facts.state == "ACTIVE" else None


def _manager_guid(port: Port) -> str | None:
    guid = port.node.survey.cabling.subnet_managers.get(port.name)
    return f"manager {guid}" if guid else None


def _split_by(mark_of: Callable[[Port], str | None], ports: Sequence[Port]) -> None:
    """Split each subnet whose ports show different marks. A port that shows none goes with comparable ports."""
    marks = {port: mark_of(port) for port in ports}
    in_fabric = defaultdict(list)
    in_slot = defaultdict(list)
    for port, mark in marks.items():
        if mark:
            in_fabric[port.fabric].append(mark)
            in_slot[port.fabric, port.slot].append(mark)
    usual_in_fabric = {fabric: commonest(seen) for fabric, seen in in_fabric.items() if len(set(seen)) > 1}
    usual_in_slot = {key: commonest(seen) for key, seen in in_slot.items()}
    for port, mark in marks.items():
        if port.fabric in usual_in_fabric:
            likely = mark or usual_in_slot.get((port.fabric, port.slot)) or usual_in_fabric[port.fabric]
            port.fabric = f"{port.fabric}, {likely}"


def _further_planes(ports: Sequence[Port], main: str | None) -> set[str | None]:
    """Return the subnets that are further planes of the main one, and not a storage fabric.

    A storage fabric has fewer of a host's ports than the rails have, or was given a prefix of its own.
    """
    prefix = next(port.facts.subnet_prefix for port in ports if port.fabric == main)
    counts = Counter(port.fabric for port in ports if port.facts.subnet_prefix == prefix)
    return {fabric for fabric, count in counts.items() if count >= counts[main]}


def _nearer_fabrics(ports: Sequence[Port], main: str | None) -> set[str | None]:
    if all(port.fabric == main for port in ports):
        return set()
    nearer = set()
    for gpu in ports[0].node.survey.gpu.gpus:
        steps = {port: DISTANCES.index(distance(gpu.pci, port.facts.pci)) for port in ports if port.facts.pci}
        fewest = min(steps.values(), default=0)
        nearest = {port.fabric for port in steps if steps[port] == fewest}
        if main not in nearest:
            nearer |= nearest
    return nearer
