"""Which inventory a run is of. Several may share a folder and the names of their hosts, and each has its own past."""

from __future__ import annotations

import json
from collections.abc import Mapping
from sqlite3 import Connection

from .._verify.clearing.command import Inventory
from .._verify.clearing.machine import Machine, is_same_inventory, stored_machine


def find_inventory(database: Connection, inventory: Inventory, machines: Mapping[str, Machine]) -> int | None:
    for number, sources in database.execute("SELECT id, sources FROM inventories ORDER BY id").fetchall():
        rows = database.execute("SELECT host, marks FROM machines WHERE inventory = ?", [number])
        known = {host: stored_machine(json.loads(marks)) for host, marks in rows}
        # The first reports do not name their inventory.
        own_sources = json.loads(sources) if inventory.sources else ()
        if is_same_inventory(known, own_sources, seen=machines, names=inventory.hosts, sources=inventory.sources):
            return int(number)
    return None


def inventory_to_show(database: Connection, inventory: Inventory) -> int | None:
    """Return the inventory that Ansible was given, or else the last run's. Return None if there is no run."""
    rows = database.execute(
        "SELECT inventory, sources FROM runs JOIN inventories ON inventories.id = inventory"
        " GROUP BY inventory ORDER BY max(time) DESC"
    ).fetchall()
    given = [number for number, sources in rows if set(json.loads(sources)) == set(inventory.sources)]
    return next(iter(given or [number for number, _ in rows]), None)


def note_inventory(
    database: Connection, number: int | None, inventory: Inventory, machines: Mapping[str, Machine], *, time: str
) -> int:
    """Record an inventory and its machines, and return its number. With None for `number`, it is a new one."""
    if number is None:
        number = database.execute("INSERT INTO inventories (sources) VALUES ('[]')").lastrowid or 0
    if inventory.sources:
        database.execute("UPDATE inventories SET sources = ? WHERE id = ?", [json.dumps(inventory.sources), number])
    for host, machine in machines.items():
        # A host that could not be read tells nothing new.
        is_read = bool(machine.parts or machine.place)
        database.execute(
            "INSERT INTO machines VALUES (?, ?, ?, ?) ON CONFLICT (inventory, host) DO UPDATE"
            " SET marks = excluded.marks, last_seen = excluded.last_seen WHERE excluded.last_seen > last_seen",
            [number, host, json.dumps(machine.as_stored()), time if is_read else ""],
        )
    return number
