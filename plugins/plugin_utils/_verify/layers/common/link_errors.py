"""Decide when a port's physical errors are a fault. A healthy link has a few: at 400 Gb/s, one or two an hour."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Mapping

from ...._core.vocabulary import Status
from ...._core.words import listing

WENT_DOWN = re.compile(r"link_down|carrier_down")
# NVIDIA's NVSentinel takes any of these as fatal, and this many of the others in an hour.
FATAL_AT_ONCE = re.compile(rf"{WENT_DOWN.pattern}|link_integrity|excessive_buffer")
MOST_IN_AN_HOUR = 120
HOUR_SECONDS = 3600
# A test is short, so a handful of errors gives a high rate by chance.
FEWEST_FOR_A_RATE = 10
RESEAT_ADAPTER = "These errors are on the adapter's PCIe link, not on its cable. Reseat it, or try another slot."
FEW_ARE_NORMAL = "A healthy link has a few. If they come in every run, test it with fabric_verify_soak_seconds."


class ErrorTally:
    """One port's physical errors, over the spells of load that it was watched in."""

    def __init__(self) -> None:
        self.risen = Counter[str]()
        self._seconds = 0.0
        # The spells of the last hour that had errors: when each ended, and how many.
        self._recent: deque[tuple[float, int]] = deque()
        self._spells = self._count = self._worst_hour = 0

    def add(self, risen: Mapping[str, int], *, seconds: float) -> None:
        self._seconds += seconds
        if not risen:
            return
        self.risen.update(risen)
        # Several counters may count the same error.
        count = max(risen.values())
        self._spells += 1
        self._count += count
        self._recent.append((self._seconds, count))
        while self._recent[0][0] < self._seconds - HOUR_SECONDS:
            self._recent.popleft()
        # A spell of more than an hour does not say when its errors came.
        in_an_hour = sum(each for _, each in self._recent) * min(1, HOUR_SECONDS / max(seconds, 1))
        self._worst_hour = max(self._worst_hour, round(in_an_hour))

    @property
    def went_down(self) -> bool:
        return any(map(WENT_DOWN.search, self.risen))

    @property
    def status(self) -> Status:
        if not self.risen:
            return "pass"
        if any(map(FATAL_AT_ONCE.search, self.risen)) or self._worst_hour > MOST_IN_AN_HOUR:
            return "fail"
        return "fail" if self._is_fast and self._spells > 1 and self._count >= FEWEST_FOR_A_RATE else "warn"

    @property
    def needs_more_load(self) -> bool:
        """Return whether the errors would be a fault if they went on at this rate."""
        return self.status == "warn" and self._is_fast and 2 * self._count >= FEWEST_FOR_A_RATE

    @property
    def in_words(self) -> str:
        return listing(f"{name} +{rise}" for name, rise in self.risen.items())

    def remedy(self, for_the_cable: str) -> str:
        if self.status != "fail":
            return FEW_ARE_NORMAL
        return RESEAT_ADAPTER if all("_pci_" in name for name in self.risen) else for_the_cable

    @property
    def _is_fast(self) -> bool:
        return self._count * HOUR_SECONDS > MOST_IN_AN_HOUR * self._seconds
