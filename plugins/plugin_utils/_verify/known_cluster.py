"""The cluster in which the gate counts how many hosts share a failure. A play may hold only a part of it."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from .._core.gate.cluster import Cluster, KnownHost
from .fleet import Host
from .layers.platform.cliques import clique_of
from .run.rounds import INFERRED_SWITCHES
from .run.session import Session


def known_cluster(session: Session) -> Cluster:
    fleet = session.fleet
    cluster = dict.fromkeys([*fleet.names, *fleet.coverage.get("left_out", ())], KnownHost()) | dict(fleet.known)
    environments = Counter(map(_job_environment, fleet.hosts.values()))
    for name, host in fleet.hosts.items():
        # A port that is down no longer shows its switch, so the switch from an earlier run is used.
        before, environment = cluster.get(name, KnownHost()), _job_environment(host)
        cluster[name] = KnownHost(
            switches={**before.switches, **_switches(host)},
            inferred_switches={**before.inferred_switches, **session.ledger.details[name].get(INFERRED_SWITCHES, {})},
            rack=clique_of(host) or before.rack,
            has_own_job_settings=bool(environment) and 2 * environments[environment] <= len(fleet.hosts),
        )
    for name in set(fleet.names) - fleet.hosts.keys():
        cluster[name] = replace(cluster[name], failing=())
    return cluster


def _job_environment(host: Host) -> frozenset[tuple[str, str]]:
    return frozenset(host.options.job_environment.items())


def _switches(host: Host) -> dict[str, str]:
    switches = {rail.name: rail.switch for rail in host.rails if rail.switch}
    socket = host.plan.wiring.socket
    if socket and socket.switch:
        switches[socket.interface] = socket.switch
    return switches
