"""fleet.json: what is last known of every host, across runs that each cover only some hosts or layers."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from .._core.inputs import InputError
from .._core.report import REPORT_FORMAT
from .._core.vocabulary import DISPOSITIONS
from .._core.words import in_order
from .clearing.command import Inventory
from .clearing.fault import joined
from .clearing.last_known import LastKnown, after_run, released, stored_last_known
from .clearing.machine import Machine, is_same_inventory, is_same_machine
from .clearing.owed import Debt
from .clearing.run_view import RunView

FLEET_FILE = "fleet.json"
MOST_OTHER_INVENTORIES = 16


@dataclass(frozen=True)
class Section:
    """The hosts of one inventory. Several inventories may share a folder, and names as well."""

    # The inventory's sources, which are empty where they were not recorded.
    sources: Sequence[str] = ()
    hosts: Mapping[str, LastKnown] = field(default_factory=dict)

    @property
    def has_faults(self) -> bool:
        return any(known.faults for known in self.hosts.values())


@dataclass(frozen=True, kw_only=True)
class FleetState:
    # The time of the last run.
    time: str | None = None
    current: Section = Section()
    others: Sequence[Section] = ()

    def seen_from(self, inventory: Inventory, machines: Mapping[str, Machine]) -> FleetState:
        """Return the same records with this inventory's as the current ones.

        `machines` are those that a run has seen.
        """
        sections = [self.current, *self.others]
        own = [section for section in sections if _is_of(section, inventory, machines)]
        hosts: dict[str, LastKnown] = {}
        others = []
        for section in sections:
            rest = dict(section.hosts)
            if any(section is each for each in own):
                for name in [name for name in rest if name in inventory.hosts]:
                    hosts[name] = _both(hosts[name], rest.pop(name)) if name in hosts else rest.pop(name)
                if set(section.sources) == set(inventory.sources):
                    # The remaining hosts have left the inventory. Those with a fault are kept, in case they come back.
                    rest = {name: known for name, known in rest.items() if known.faults}
            if rest:
                others.append(Section(section.sources, rest))
        # Pods have new names in every run, and would fill the file.
        others[MOST_OTHER_INVENTORIES:] = [each for each in others[MOST_OTHER_INVENTORIES:] if each.has_faults]
        return FleetState(time=self.time, current=Section(list(inventory.sources), hosts), others=others)

    def with_hosts(self, changed: Mapping[str, LastKnown]) -> FleetState:
        return replace(self, current=Section(self.current.sources, {**self.current.hosts, **changed}))

    def section_of(self, inventory: Inventory, machines: Mapping[str, Machine]) -> Section:
        """Return the section that belongs to this inventory.

        Where nothing identifies one, it is the last run's, because a pipeline may keep its inventory elsewhere each
        time.
        """
        sections = [self.current, *self.others]
        shared = self.current.hosts.keys() & machines.keys()
        is_another = any(is_same_machine(self.current.hosts[name].machine, machines[name]) is False for name in shared)
        unknown = Section() if is_another else self.current
        return next((section for section in sections if _is_of(section, inventory, machines)), unknown)

    def with_released(
        self, names: Collection[str], inventory: Inventory, machines: Mapping[str, Machine], *, time: datetime
    ) -> FleetState:
        own = self.section_of(inventory, machines)
        changed = {name: released(own.hosts.get(name, LastKnown()), time=time) for name in names}
        after = Section(own.sources, {**own.hosts, **changed})
        others = [after if section is own else section for section in self.others]
        return replace(self, current=after if self.current is own else self.current, others=others)

    def as_stored(self) -> dict[str, Any]:
        counts = Counter(known.disposition for known in self.current.hosts.values())
        return {
            "format": REPORT_FORMAT,
            "time": self.time,
            "counts": {disposition: counts[disposition] for disposition in DISPOSITIONS},
            **_stored_section(self.current),
            "other_inventories": list(map(_stored_section, self.others)),
        }


def read_fleet_state(directory: Path) -> FleetState:
    path = directory / FLEET_FILE
    if not path.exists():
        return FleetState()
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != REPORT_FORMAT:
            raise InputError(f"{path} has format {stored['format']}, from a newer gpufabric.nccl. Upgrade it.")
        others = list(map(_section, stored.get("other_inventories", ())))
        return FleetState(time=stored.get("time"), current=_section(stored), others=others)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Restore it, or delete it to start afresh.") from None


def carried_on(earlier: FleetState, run: RunView, *, inventory: Inventory) -> tuple[FleetState, dict[str, list[Debt]]]:
    """Return the state after a run, and the faults that each of the run's hosts has yet to clear."""
    views = {name: run.host(name) for name in run.report["hosts"]}
    state = earlier.seen_from(inventory, {name: view.machine for name, view in views.items()})
    before = state.current.hosts
    doubted = {name for name, known in before.items() if known.faults}

    hosts = {name: LastKnown() for name in run.report["coverage"]["plan"].get("left_out", ()) if name not in before}
    owed = {}
    for name, view in views.items():
        hosts[name], own = after_run(before.get(name, LastKnown()), view, doubted=doubted)
        if own:
            owed[name] = own
    return replace(state.with_hosts(hosts), time=run.report["time"]), owed


def _is_of(section: Section, inventory: Inventory, machines: Mapping[str, Machine]) -> bool:
    known = {name: each.machine for name, each in section.hosts.items()}
    return is_same_inventory(known, section.sources, seen=machines, names=inventory.hosts, sources=inventory.sources)


def _both(one: LastKnown, other: LastKnown) -> LastKnown:
    """Merge two records of one host, which were made before its machine showed two inventories to be the same."""
    earlier, later = sorted([one, other], key=lambda known: known.time.timestamp() if known.time else 0)
    if not earlier.faults or is_same_machine(earlier.machine, later.machine) is False:
        return later
    return replace(later, disposition="faulty", faults=joined([*earlier.faults, *later.faults]))


def _section(stored: Mapping[str, Any]) -> Section:
    hosts = {name: stored_last_known(entry) for name, entry in stored["hosts"].items()}
    return Section(list(map(str, stored.get("inventory", ()))), hosts)


def _stored_section(section: Section) -> dict[str, Any]:
    hosts = {name: section.hosts[name].as_stored() for name in in_order(section.hosts)}
    return {"inventory": list(section.sources), "hosts": hosts}
