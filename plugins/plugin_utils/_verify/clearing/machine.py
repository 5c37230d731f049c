"""Tell one machine from another that has the same name in some other inventory."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

MARK_CHARACTERS = 8


@dataclass(frozen=True, kw_only=True)
class Machine:
    """A machine's identity. Each field is made of short digests, so that it fits in a scheduler's reason."""

    # Digests of the ids of its board, a GPU and an adapter. A repair replaces some of them, and seldom all.
    parts: tuple[str, ...] = ()
    # A digest of its own host name and its address.
    place: str | None = None
    # A digest of the inventory in which it was last seen.
    inventory: str | None = None

    def as_stored(self) -> dict[str, Any]:
        return {"parts": list(self.parts), "place": self.place, "inventory": self.inventory}


def stored_machine(stored: Mapping[str, Any]) -> Machine:
    return Machine(
        parts=tuple(map(str, stored.get("parts", ()))), place=stored.get("place"), inventory=stored.get("inventory")
    )


def machine_of(entry: Mapping[str, Any], *, inventory: Sequence[str]) -> Machine:
    """Return a host's identity from its `entry` in verify.json. `inventory` has the sources that the run was given."""
    gpus = [gpu["uuid"] for gpu in entry.get("gpus", ()) if gpu.get("uuid")]
    adapters = [port["adapter_guid"] for port in entry.get("ports", {}).values() if port.get("adapter_guid")]
    parts = filter(None, [entry.get("system_uuid"), *gpus[:1], *adapters[:1]])
    place = _mark(f"{entry.get('hostname')} {entry['address']}") if entry.get("address") else None
    return Machine(parts=tuple(map(_mark, parts)), place=place, inventory=inventory_mark(inventory))


def inventory_mark(sources: Sequence[str]) -> str | None:
    return _mark("\n".join(sorted(sources))) if sources else None


def is_same_machine(one: Machine, other: Machine) -> bool | None:
    """Return whether two identities are of one machine, or None where nothing tells."""
    same_place = one.place == other.place if one.place and other.place else None
    # Clones of a virtual machine share its identifiers, and so do machines whose maker left a placeholder.
    if same_place is False and one.inventory != other.inventory:
        return False
    if one.parts and other.parts:
        return not set(one.parts).isdisjoint(other.parts)
    return same_place or None


def is_of_another_cluster(known: Machine, seen: Machine) -> bool:
    """Return whether a host with the same name is another machine in another inventory.

    Within one inventory, another machine under the same name has replaced the first.
    """
    return is_same_machine(known, seen) is False and known.inventory != seen.inventory


def is_same_inventory(
    known: Mapping[str, Machine],
    known_sources: Sequence[str],
    *,
    seen: Mapping[str, Machine],
    names: Collection[str],
    sources: Sequence[str],
) -> bool:
    """Return whether a recorded inventory is the present one.

    The machines decide, because an inventory may move, and one path may hold another inventory each day.
    """
    answers = [is_same_machine(known[name], seen[name]) for name in known.keys() & seen.keys()]
    if True in answers:
        return True
    has_same_sources = set(known_sources) == set(sources)
    if False in answers:
        # One machine may have been replaced, and be verified alone.
        return bool(sources) and has_same_sources and answers.count(False) == 1
    return (has_same_sources or not known_sources) and any(name in names for name in known)


def _mark(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:MARK_CHARACTERS]
