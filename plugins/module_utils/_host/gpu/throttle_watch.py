"""Watch the GPUs from the background. Throttling ends with the load, so a look afterwards would miss it."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable

from ..._model.gpu import DriverStatus
from ..._model.gpu_health import Throttling
from .granted import read_own_status

PAUSE_SECONDS = 2


class ThrottleWatch:
    def __init__(self, read_status: Callable[[], DriverStatus]) -> None:
        self._read_status = read_status
        self._first_seen: dict[tuple[str, str], float] = {}

    def look(self) -> None:
        for gpu in self._read_status().gpus:
            for reason in gpu.throttles:
                self._first_seen.setdefault((gpu.address, reason), time.monotonic())

    def seen(self) -> list[Throttling]:
        now = time.monotonic()
        return [
            Throttling(address=address, reason=reason, seconds_ago=now - since)
            for (address, reason), since in self._first_seen.copy().items()
        ]

    def keep_looking(self) -> None:
        while True:
            self.look()
            time.sleep(PAUSE_SECONDS)


@functools.cache
def running_watch() -> ThrottleWatch:
    """Return the watch, which starts at the first call and ends with the agent."""
    watch = ThrottleWatch(read_own_status)
    threading.Thread(target=watch.keep_looking, daemon=True).start()
    return watch
