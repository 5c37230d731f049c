"""Which switches this node is cabled to. What cannot be learnt stays unknown, and is never an error."""

from __future__ import annotations

import contextlib
import re
import socket
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from .._model.cabling import CablingFacts, LeafQuery, Neighbour, SlurmSwitch, SwitchAnswer
from .._model.rdma import RdmaFacts
from .._parsers.lldp import parse_lldp
from .._parsers.output import OutputError
from .._system.process import run
from .infiniband_queries import ManagementPort, NoAnswerError
from .slurm import find_scontrol, node_name

# Every node may wait this long, so it is short.
OWN_PORTS_SECONDS = 2
# After this many ports without any answer, the fabric is taken to drop the queries.
ENOUGH_SILENT_PORTS = 3
# Only the few nodes that ask for the whole cluster may wait this long.
LEAVES_SECONDS = 15
SLURM_SECONDS = 5


def read_cabling(rdma: RdmaFacts) -> CablingFacts:
    scontrol = find_scontrol()
    facts = CablingFacts(
        short_name=node_name(scontrol, OWN_PORTS_SECONDS) if scontrol else socket.gethostname().partition(".")[0],
        has_slurm=scontrol is not None,
        lldp=_lldp_neighbours(),
    )
    deadline = time.monotonic() + OWN_PORTS_SECONDS
    silent_ports = 0
    for port in rdma.ports:
        if port.link_layer != "InfiniBand" or port.state != "ACTIVE":
            continue
        if port.nvswitch_management or port.management_only:
            continue
        management = ManagementPort(port.device, port.port, deadline)
        try:
            if leaf := management.leaf():
                facts.infiniband[port.name] = leaf
            if port.subnet_manager_lid:
                facts.subnet_managers[port.name] = management.port_guid_at(port.subnet_manager_lid)
        except NoAnswerError:
            silent_ports += 1
            if silent_ports == ENOUGH_SILENT_PORTS and not facts.infiniband:
                break
    return facts


def answer_switch_query(query: Mapping[str, Any]) -> dict[str, Any]:
    """Take a `SwitchQuery` and return a `SwitchAnswer`, both as plain data."""
    answer = SwitchAnswer(slurm=_slurm_switches() if query["slurm"] else [])
    deadline = time.monotonic() + LEAVES_SECONDS
    for entry in query["leaves"]:
        asked = LeafQuery(**entry)
        management = ManagementPort(asked.device, asked.port, deadline)
        # Part of an answer would look like lost uplinks.
        with contextlib.suppress(NoAnswerError):
            if leaf := management.leaf():
                answer.uplinks[leaf.identity] = management.uplinks(asked.host_ports)
    return asdict(answer)


def _lldp_neighbours() -> dict[str, list[Neighbour]]:
    """Return the neighbours that a running lldpd has heard. Nothing is sent."""
    listed = run(["lldpctl", "-f", "json0"], OWN_PORTS_SECONDS)
    try:
        return parse_lldp(listed.stdout)
    except OutputError:
        return {}


def _slurm_switches() -> list[SlurmSwitch]:
    scontrol = find_scontrol() or "scontrol"
    shown = run([scontrol, "show", "topology"], SLURM_SECONDS)
    deadline = time.monotonic() + SLURM_SECONDS
    switches = []
    for line in shown.stdout.splitlines():
        fields = dict(re.findall(r"(?<!\S)(\w+)=(\S+)", line))
        # Blocks are NVLink domains, and no switches.
        if "SwitchName" not in fields or not re.fullmatch("[0-9]{1,3}", fields.get("Level", "")):
            continue
        level = int(fields["Level"])
        ranges = fields.get("Switches" if level else "Nodes", "")
        names = run([scontrol, "show", "hostnames", ranges], SLURM_SECONDS)
        if time.monotonic() > deadline:
            return []
        switches.append(SlurmSwitch(fields["SwitchName"], level, names.stdout.split() if names.ok else []))
    return switches
