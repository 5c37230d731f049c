"""Tell the names of hosts from what is left of them where ranks that share a file wrote into each other's lines."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

# A host has at least this many times as many lines as any torn form of its name.
_RARITY = 3
_NUMBER = re.compile(r"\d+")


class Name(NamedTuple):
    text: str
    lines: int
    pids: Collection[str]
    address: str | None
    has_warning: bool


def torn_names(names: Mapping[int, Name]) -> dict[int, int]:
    """Return the number of the real host for the number of each torn name.

    A tear spares the process ID and the end of the name. Hosts that are numbered alike, such as gpu1 and gpu11, are
    never taken for each other, since in containers their process IDs are equal too.
    """
    hosts: list[int] = []
    patterns = set()
    torn = {}
    for number, name in sorted(names.items(), key=lambda each: -each[1].lines):
        pattern = _NUMBER.sub("#", name.text)
        likeness = {}
        for host in () if pattern in patterns else hosts:
            if names[host].lines < _RARITY * name.lines:
                break
            if score := _likeness(name, names[host]):
                likeness[host] = score
        if likeness:
            torn[number] = max(likeness, key=likeness.__getitem__)
        else:
            hosts.append(number)
            patterns.add(pattern)
    return torn


def _likeness(name: Name, host: Name) -> tuple[bool, int] | None:
    if name.address and host.address and name.address != host.address:
        return None
    shares_process = any(pid in host.pids for pid in name.pids)
    common_end = _common_end(name.text, host.text)
    is_nested = common_end == min(len(name.text), len(host.text))
    if name.has_warning:
        # A host whose logging is set to WARN has few lines by right, so it takes both signs.
        is_torn = shares_process and is_nested
    else:
        # A tear just before the process ID leaves nothing of the name, and is as rare as any one place for a tear.
        is_torn = is_nested or name.text.isdigit() or (shares_process and (common_end > 0 or name.lines == 1))
    return (shares_process, common_end) if is_torn else None


def _common_end(one: str, other: str) -> int:
    length = 0
    while length < min(len(one), len(other)) and one[-1 - length] == other[-1 - length]:
        length += 1
    return length
