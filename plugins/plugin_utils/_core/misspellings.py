"""Find misspellings of our variables, which Ansible would ignore in silence."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

UNIT = re.compile(r"(_(seconds?|secs?|s|ms|us|percent|pct|bytes|gb|gbps|gbs|gbits?|gbytes?))+$")


def near_misses(names: Iterable[str], *, known: Collection[str]) -> dict[str, str]:
    """Return what each name probably means, where one slip of a key or a wrong unit is all that differs."""
    beginnings = tuple({name[:2] for name in known})
    by_stem = {UNIT.sub("", name): name for name in known if UNIT.search(name)}
    meant = {}
    for name in names:
        if name in known or not name.startswith(beginnings):
            continue
        slips = [each for each in known if _is_one_slip(name, each)]
        # A user's own variant, such as nccl_config_settings2, ends in a digit.
        if slips and not name[-1].isdigit():
            meant[name] = min(slips)
        # A role's bare name, such as fabric_verify, is no variable that has lost its unit.
        elif UNIT.sub("", name) in by_stem and name.count("_") > 1:
            meant[name] = by_stem[UNIT.sub("", name)]
    return meant


def _is_one_slip(typed: str, meant: str) -> bool:
    """Return whether one letter is missing, added or wrong, or two neighbouring letters are swapped."""
    if abs(len(typed) - len(meant)) > 1:
        return False
    same = 0
    while same < min(len(typed), len(meant)) and typed[same] == meant[same]:
        same += 1
    typed, meant = typed[same:], meant[same:]
    is_swap = typed[:2] == meant[:2][::-1] and typed[2:] == meant[2:]
    return is_swap or typed[1:] == meant or typed == meant[1:] or typed[1:] == meant[1:]
