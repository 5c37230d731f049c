"""What the history says of one part, and of many that share a switch."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from .._core import subjects
from .._core.findings import Finding
from .._core.gate.sharing import FEWEST_SHARING_HOSTS
from .._core.words import counted, in_order
from .slots import Slot


def subject_of(slot: Slot) -> subjects.Subject:
    if slot.host is None:
        return subjects.Switch(slot.switch) if slot.switch else subjects.Fleet()
    if slot.kind == "port":
        return subjects.port_or_host(slot.host, slot.device)
    return subjects.gpu_or_host(slot.host, slot.device)


def by_switch(findings: Mapping[Slot, Finding], *, among: Collection[Slot]) -> Iterator[Finding]:
    """Yield the findings, with one about the switch in place of those that most of its ports share."""
    sizes = Counter(slot.switch for slot in among)
    under: dict[str | None, list[Slot]] = defaultdict(list)
    for slot in findings:
        under[slot.switch].append(slot)
    for switch, slots in under.items():
        hosts = in_order(str(slot.host) for slot in slots)
        if not switch or len(hosts) < FEWEST_SHARING_HOSTS or 2 * len(slots) <= sizes[switch]:
            yield from (findings[slot] for slot in slots)
            continue
        example = findings[slots[0]]
        yield replace(
            example,
            subject=subjects.Switch(switch, hosts),
            summary=f"{counted(len(slots), 'port')} under it show the same as {slots[0].label}: {example.summary}",
            remedy="Check the switch: its log, its temperature and its firmware.",
        )
