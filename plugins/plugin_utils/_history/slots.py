"""Parts, and the slots in which they have been. A part goes by its serial number or GUID, wherever it is."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

Kind = Literal["cluster", "switch", "host", "port", "gpu", "device"]
Record = Mapping[str, Any]
# What a virtual function or a board without a serial number gives in its place.
PLACEHOLDER = re.compile(r"[0:-]*|\[?N/A\]?")


class Slot(NamedTuple):
    """A part in one place."""

    id: int
    part: int
    kind: Kind
    identity: str | None
    cluster: str
    host: str | None
    device: str | None
    switch: str | None
    model: str
    last_seen: str

    @property
    def place(self) -> tuple[str | None, ...]:
        return _place(self.kind, self.cluster, self.host, self.device, self.switch)

    @property
    def label(self) -> str:
        return " ".join(filter(None, [self.host, self.device])) or self.switch or self.cluster or "the cluster"


class Sighting(NamedTuple):
    """What a report says of a part."""

    kind: Kind
    cluster: str
    host: str | None = None
    device: str | None = None
    switch: str | None = None
    identity: str | None = None
    model: str = ""


def _place(kind: Kind, cluster: str, host: str | None, device: str | None, switch: str | None) -> tuple[Any, ...]:
    return (host, device) if host else (kind, cluster, switch)


def read_slots(database: Connection, inventory: int) -> dict[int, Slot]:
    """Return an inventory's slots by id, in the order in which they were last seen."""
    rows = database.execute(
        "SELECT slots.id, part, kind, identity, cluster, host, device, switch, model, last_seen"
        " FROM slots JOIN parts ON parts.id = part WHERE inventory = ? ORDER BY last_seen, slots.id",
        [inventory],
    )
    return {row[0]: Slot._make(row) for row in rows}


def installed(slots: Mapping[int, Slot]) -> dict[int, Slot]:
    """Return the slot that each part is in now. A part whose slot another has taken is left out."""
    latest_in_place = {slot.place: slot for slot in slots.values()}
    latest_of_part = {slot.part: slot for slot in slots.values()}
    return {part: slot for part, slot in latest_of_part.items() if latest_in_place[slot.place] is slot}


class Slots:
    """This finds the slot of each part in one report, and adds the slots that are new."""

    def __init__(self, database: Connection, inventory: int, hosts: Mapping[str, Record], *, time: str) -> None:
        self._database, self._inventory, self._hosts, self._time = database, inventory, hosts, time
        known = read_slots(database, inventory).values()
        self._latest = {slot.place: slot for slot in known}
        self._parts = {(slot.kind, slot.identity): slot.part for slot in known if slot.identity}
        self._known = {(slot.part, *slot[4:9]): slot for slot in known}
        self._found: dict[tuple[Any, ...], Slot] = {}

        sightings = [sighting for name, entry in hosts.items() for sighting in _sightings(name, entry)]
        counts = Counter(sighting.identity for sighting in sightings)
        for sighting in sightings:
            self._find(sighting if counts[sighting.identity] == 1 else sighting._replace(identity=None))

    def of_host(self, host: str, device: str | None) -> Slot:
        """Return a device's slot. One that the host's entry lacks, such as a lost GPU, is the part last seen there."""
        return self._found.get((host, device)) or self._find(
            Sighting("device" if device else "host", self._hosts.get(host, {}).get("cluster", ""), host, device)
        )

    def of_switch(self, switch: str, cluster: str) -> Slot:
        return self._find(Sighting("switch", cluster, switch=switch))

    def of_cluster(self, cluster: str) -> Slot:
        return self._find(Sighting("cluster", cluster))

    def save(self) -> None:
        rows = [(self._time, slot.id) for slot in self._found.values() if slot.last_seen < self._time]
        self._database.executemany("UPDATE slots SET last_seen = ? WHERE id = ?", rows)

    def _find(self, seen: Sighting) -> Slot:
        place = _place(*seen[:5])
        if place in self._found:
            return self._found[place]
        before = self._latest.get(place)
        part = self._part(seen, before)
        if before and before.part == part:
            # A part that is down shows neither its switch nor its model.
            seen = seen._replace(switch=seen.switch or before.switch, model=seen.model or before.model)
        key = (part, seen.cluster, seen.host, seen.device, seen.switch, seen.model)
        slot = self._known.get(key)
        if slot is None:
            added = self._database.execute("INSERT INTO slots VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", [*key, self._time])
            slot = Slot(added.lastrowid or 0, part, seen.kind, seen.identity, *key[1:], self._time)
        self._found[place] = slot
        return slot

    def _part(self, seen: Sighting, before: Slot | None) -> int:
        if part := self._parts.get((seen.kind, seen.identity or "")):
            return part
        if before:
            now, earlier = set((seen.identity or "").split()), set((before.identity or "").split())
            if now <= earlier:
                return before.part
            if earlier < now:
                # The part is now known better than before.
                update = "UPDATE parts SET kind = ?, identity = ? WHERE id = ?"
                self._database.execute(update, [seen.kind, seen.identity, before.part])
                return before.part
        added = self._database.execute(
            "INSERT INTO parts VALUES (NULL, ?, ?, ?)", [self._inventory, seen.kind, seen.identity]
        )
        return added.lastrowid or 0


def _sightings(host: str, entry: Record) -> Iterator[Sighting]:
    cluster, gpus = entry.get("cluster", ""), entry.get("gpus", ())
    build = f"{len(gpus)} x {gpus[0].get('model') or 'GPU'}" if gpus else ""
    yield Sighting("host", cluster, host, identity=_identity(entry.get("system_uuid")), model=build)
    for gpu in gpus:
        identity = _identity(gpu.get("serial"), gpu.get("uuid"))
        yield Sighting("gpu", cluster, host, gpu["address"], None, identity, gpu.get("model") or "")
    for name, port in entry.get("ports", {}).items():
        rate = None if port.get("trouble") else port.get("rate_gbit_s")
        yield Sighting("port", cluster, host, name, port.get("switch"), _port_identity(name, port), _rate_text(rate))
    if entry.get("interface") and not entry.get("ports"):
        model = _rate_text(entry.get("speed_gbit_s"))
        yield Sighting("port", cluster, host, entry["interface"], entry.get("switch"), None, model)


def _port_identity(name: str, port: Record) -> str | None:
    """Return a port's identity. On Ethernet only the adapter has a GUID, so the PCI function and port are added."""
    if guid := _identity(port.get("guid")):
        return guid
    adapter, function = _identity(port.get("adapter_guid")), (port.get("pci_address") or "").rpartition(".")[2]
    return adapter and f"{adapter}/{function}/{name.rpartition(':')[2]}"


def _identity(*marks: str | None) -> str | None:
    return " ".join([mark for mark in marks if mark and not PLACEHOLDER.fullmatch(mark)]) or None


def _rate_text(gbit_s: float | None) -> str:
    return f"{gbit_s:g}G ports" if gbit_s else ""
