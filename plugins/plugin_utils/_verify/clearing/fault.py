"""One fault of a host, as a hold in the scheduler and fleet.json remember it."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..._core.vocabulary import LAYERS, Layer

PartKind = Literal["port", "gpu"]
# The types that each stored field may have.
STORED_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("layer", "check", "device", "part", "test"), str),
    **dict.fromkeys(("measured", "limit"), (int, float)),
    **dict.fromkeys(("conditions", "variables"), dict),
    "is_ceiling": bool,
}


@dataclass(frozen=True, kw_only=True)
class Fault:
    layer: Layer
    # This is None where only the layer was recorded.
    check: str | None = None
    # The slot, by a port's name or a PCI address. A new part in it clears the fault too.
    device: str | None = None
    part: PartKind | None = None
    # The test whose figure failed. None where the check has no figure in a report's `results`.
    test: str | None = None
    measured: float | None = None
    limit: float | None = None
    # Whether a value over the limit fails, as with latency.
    is_ceiling: bool = False
    # The conditions of the test. To clear the fault, a later run needs the same texts and no smaller numbers.
    conditions: Mapping[str, float | str] = field(default_factory=dict)
    # The user's variables that bear on the check, without their prefix.
    variables: Mapping[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """Return the part and the check, as in "mlx5_0:1 write_bandwidth"."""
        if self.check is None:
            return f"the layer {self.layer}"
        return f"{self.device} {self.check}" if self.device else self.check

    def is_met_by(self, value: float | None) -> bool:
        """Return whether a figure, or a later run's limit, is on the good side of this fault's limit."""
        if self.limit is None:
            return True
        if value is None:
            return False
        return value <= self.limit if self.is_ceiling else value >= self.limit

    def as_stored(self) -> dict[str, Any]:
        """Return the fields to store. Empty ones are left out, because a scheduler shows this to people."""
        stored = {}
        for name, value in vars(self).items():
            if value is not None and value is not False and value != {}:
                stored[name] = value
        return stored


def stored_fault(stored: Mapping[str, Any]) -> Fault:
    """Read a stored fault, ignoring a later release's further keys.

    Raise ValueError for what we cannot have written.
    """
    known = {name: value for name, value in stored.items() if name in STORED_TYPES}
    if known.get("layer") not in LAYERS:
        raise ValueError("a fault has no known layer")
    for name, value in known.items():
        if not isinstance(value, STORED_TYPES[name]) or _is_out_of_range(value):
            raise ValueError(f"a fault has {value!r} as its {name}")
    for value in known.get("conditions", {}).values():
        if not isinstance(value, (str, int, float)) or _is_out_of_range(value):
            raise ValueError("a fault has a condition that is neither text nor a number")
    return Fault(**known)


def _is_out_of_range(value: object) -> bool:
    return isinstance(value, (int, float)) and not abs(value) <= sys.float_info.max


def joined(faults: Iterable[Fault]) -> list[Fault]:
    """Return each fault once. One that was found again keeps the stricter limit and the harder conditions."""
    by_slot: dict[Hashable, Fault] = {}
    for fault in faults:
        texts = frozenset(each for each in fault.conditions.items() if isinstance(each[1], str))
        key = (fault.layer, fault.check, fault.device, fault.test, fault.is_ceiling, texts)
        by_slot[key] = _stricter(by_slot[key], fault) if key in by_slot else fault
    return list(by_slot.values())


def layers_of(faults: Iterable[Fault]) -> list[Layer]:
    return sorted({fault.layer for fault in faults}, key=LAYERS.index)


def _stricter(earlier: Fault, later: Fault) -> Fault:
    conditions = dict(earlier.conditions)
    for name, value in later.conditions.items():
        conditions[name] = max(value, conditions.get(name, value))
    # The variables go with the limit that they gave.
    return replace(later if earlier.is_met_by(later.limit) else earlier, conditions=conditions)
