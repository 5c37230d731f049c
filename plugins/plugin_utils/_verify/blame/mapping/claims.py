"""Compare the switch names that we were given with the leaves that latency has shown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..parts import Part, grouped


def misplaced(parts: Sequence[Part]) -> dict[Part, str | None]:
    """Return the parts that are apart from most others of their switch and rail, each with its real switch."""
    mapped = [part for part in parts if part.leaf]
    names = {leaf: _usual_claim(own) for leaf, own in grouped(mapped, lambda part: part.leaf).items()}
    found = {}
    for (claim, _), own in grouped(mapped, lambda part: (part.switch, part.lane)).items():
        ((usual_leaf, _),) = Counter(part.leaf for part in own).most_common(1)
        for part in own if claim else ():
            if names[part.leaf] not in (claim, None):
                found[part] = names[part.leaf]
            elif part.leaf != usual_leaf:
                found[part] = None
    return found


def name_leaves(parts: Sequence[Part]) -> None:
    """Give each part the switch name that most of its leaf's parts claim, so that a wrong name is never blamed."""
    claimants = Counter((part.switch, part.lane) for part in parts)
    for own in grouped((part for part in parts if part.leaf), lambda part: part.leaf).values():
        name = _usual_claim(own)
        is_a_stray = len({part.host for part in own}) == 1 and claimants[name, own[0].lane] > len(own)
        for part in own:
            part.switch = None if is_a_stray else name


def _usual_claim(parts: Sequence[Part]) -> str | None:
    ((name, count),) = Counter(part.switch for part in parts).most_common(1)
    return name if 2 * count > len(parts) else None
