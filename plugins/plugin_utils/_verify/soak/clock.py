"""When something happened in a soak, in words that can be looked up in a log."""

from __future__ import annotations

import time
from collections.abc import Callable


class SoakClock:
    def __init__(self, now: Callable[[], float]) -> None:
        """Start the clock. `now` is the session's monotonic clock, which is in the past while a run is replayed."""
        self._now, self._zero = now, now()
        self._started_at = time.time() - (time.monotonic() - self._zero)

    @property
    def seconds(self) -> float:
        return self._now() - self._zero

    def at(self, seconds: float) -> str:
        return f"at {self._time_of_day(seconds)} UTC, {max(seconds, 0):.0f} s into the soak"

    def between(self, start: float, end: float) -> str:
        return f"between {self._time_of_day(start)} and {self._time_of_day(end)} UTC, {start:.0f} s into the soak"

    def _time_of_day(self, seconds: float) -> str:
        return time.strftime("%H:%M:%S", time.gmtime(self._started_at + seconds))
