"""What a run takes from fleet.json: the cluster around its hosts, and the faults that they have not cleared."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ..._core.gate.cluster import KnownHost
from ..._core.vocabulary import Disposition
from ..fleet import Fleet
from ..fleet_state import FleetState
from ..host_entry import host_entry
from .command import Inventory
from .last_known import LastKnown
from .machine import machine_of

MACHINES_TO_COMPARE = 32


@dataclass(frozen=True)
class Memory:
    state: FleetState = field(default_factory=FleetState)
    inventory: Inventory = field(default_factory=lambda: Inventory(hosts=()))

    def last_dispositions(self) -> dict[str, Disposition]:
        """Return each host's last disposition, for choosing partners before any machine has been identified."""
        return {name: known.disposition for name, known in self.state.section_of(self.inventory, {}).hosts.items()}

    def cluster_around(self, names: Collection[str]) -> dict[str, KnownHost]:
        """Return the hosts of the clusters that these were last seen in, for a run that reads no machine's identity."""
        records = self.state.section_of(self.inventory, {}).hosts
        clusters = {records[name].position.cluster for name in names if name in records}
        around = {name: record for name, record in records.items() if record.position.cluster in clusters}
        return {name: _known_host(record, is_in_run=name in names) for name, record in around.items()}

    def applied_to(self, fleet: Fleet) -> Fleet:
        machines = {}
        for name, host in itertools.islice(fleet.hosts.items(), MACHINES_TO_COMPARE):
            machines[name] = machine_of(host_entry(host).as_json(), inventory=self.inventory.sources)
        records = self.state.seen_from(self.inventory, machines).current.hosts
        own = {name: record for name, record in records.items() if record.position.cluster == fleet.cluster}
        in_run = set(fleet.names)
        known = {name: _known_host(record, is_in_run=name in in_run) for name, record in own.items()}
        return replace(fleet, known=known, faults={name: record.faults for name, record in records.items()})


def _known_host(record: LastKnown, *, is_in_run: bool) -> KnownHost:
    return KnownHost(
        switches=record.position.switches,
        inferred_switches=record.position.inferred_switches,
        rack=record.position.nvlink_clique,
        failing=() if is_in_run else [(each.check, each.device) for each in record.failures],
    )
