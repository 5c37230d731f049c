"""Order the probes that a plan rests on, and end the listeners afterwards.

A call to a node costs far more than the probes. So in the first round one host of each block, its relay, carries the
others' orders over the network that the plan favours. The planner asks again for whatever that leaves unanswered,
and then each host gets a call of its own.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ...module_utils._model.cabling import SwitchAnswer, SwitchQuery
from ...module_utils._model.survey import Listener, Probe, ProbeOrder, ProbeResult
from .._core.records import load
from .._plan.plan import Plan
from .members import SURVEY_SECONDS, Member
from .steps import Answer, Call, Node

HOSTS_PER_RELAY = 32
STOP_SECONDS = 60


@dataclass(frozen=True)
class ProbeRequest:
    order: ProbeOrder
    seconds: float
    switch_query: SwitchQuery | None = None
    # By host, the orders that this node carries to other listeners.
    relayed: Mapping[str, ProbeOrder] = field(default_factory=dict)

    def make(self, node: Node) -> Mapping[str, Any]:
        relayed = {name: asdict(order) for name, order in self.relayed.items()}
        arguments: dict[str, Any] = {"order": asdict(self.order), "relayed": relayed}
        if self.switch_query:
            arguments["switch_query"] = asdict(self.switch_query)
        return node.call(Call("_probe", arguments, purpose="probe its peers", seconds=self.seconds))


def probe_requests(members: Mapping[str, Member], plan: Plan, *, may_relay: Collection[str]) -> dict[str, ProbeRequest]:
    """Return the round of probes that a plan asks for. The hosts in `may_relay` can share calls."""
    ways = _most_dialled(plan.probes)
    requests = {}
    reachable = []
    for name, member in members.items():
        probes, query = plan.probes.get(name, []), plan.switch_queries.get(name)
        if not (probes or query):
            continue
        listener = _listener(member)
        order = ProbeOrder(listener.token, listener.key, probes, timeout_seconds=member.probe_timeout_seconds)
        # No listener lives longer.
        requests[name] = ProbeRequest(order, seconds=max(SURVEY_SECONDS, member.listen_seconds), switch_query=query)
        if name in may_relay and listener.token in ways and not query:
            reachable.append(name)

    for start in range(0, len(reachable), HOSTS_PER_RELAY):
        relay, *others = reachable[start : start + HOSTS_PER_RELAY]
        relayed = {}
        for name in others:
            order = requests.pop(name).order
            way = ways[order.token]
            relayed[name] = replace(order, address=way.address, port=way.port)
        requests[relay] = replace(requests[relay], relayed=relayed)
    return requests


def after_probes(members: Mapping[str, Member], host: str, request: ProbeRequest, answer: Answer) -> dict[str, Member]:
    """Return the members that this host's answer updates: the host itself, and those that it relayed for."""
    if answer.failure:
        return {host: replace(members[host], failure=answer.failure)}
    own = _with_results(members[host], answer.result["probed"])
    if answer.result["switch_answer"]:
        own = replace(own, switch_answer=load(SwitchAnswer, answer.result["switch_answer"]))
    updated = {host: own}
    for name, results in answer.result["relayed"].items():
        order = request.relayed[name]
        way = Probe(str(order.address), int(order.port or 0), order.token)
        updated[name] = replace(_with_results(members[name], results), relay=(host, way))
    return updated


def stop_calls(members: Mapping[str, Member]) -> dict[str, Call]:
    """Return the calls that end the listeners. A relay ends those that it has reached before."""
    carried: dict[str, list[Probe]] = defaultdict(list)
    deputies = {}
    callers = []
    for name, member in members.items():
        if member.survey is None or member.failure:
            # A listener that is not reached ends by itself.
            continue
        if member.relay and not members[member.relay[0]].failure:
            carried[member.relay[0]].append(member.relay[1])
            deputies[member.relay[0]] = name
        else:
            callers.append(name)

    # No round follows this one, so a second host of each block does the same, in case the relay is lost.
    for relay, deputy in deputies.items():
        callers.append(deputy)
        carried[deputy] = carried[relay]

    calls = {}
    for name in callers:
        arguments = {"own": _listener(members[name]).token, "others": [asdict(way) for way in carried[name]]}
        calls[name] = Call("_stop_listeners", arguments, purpose="end its probe listener", seconds=STOP_SECONDS)
    return calls


def _most_dialled(probes: Mapping[str, Sequence[Probe]]) -> dict[str, Probe]:
    """Return the most used probe to each listener, by the listener's token.

    Most probes go over the favoured network.
    """
    counts: Counter[Probe] = Counter()
    for own in probes.values():
        counts.update(probe for probe in own if not probe.source_address)
    ways: dict[str, Probe] = {}
    for probe, _ in counts.most_common():
        ways.setdefault(probe.token, probe)
    return ways


def _listener(member: Member) -> Listener:
    if member.survey is None:
        raise LookupError(f"{member.name} has no listener.")
    return member.survey.listener


def _with_results(member: Member, results: Sequence[Any]) -> Member:
    return replace(member, probed=(*member.probed, *(load(ProbeResult, result) for result in results)))
