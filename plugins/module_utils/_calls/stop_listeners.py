"""End probe listeners."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._probe.handshake import stop_remote_listener, tell_listener

PARALLEL_STOPS = 8


def answer(*, own: str, others: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """`own` is the token of this node's listener. Each of the `others` has an address, a port and a token."""
    tell_listener(own, "stop")
    with ThreadPoolExecutor(PARALLEL_STOPS) as pool:
        for other in others:
            pool.submit(stop_remote_listener, other["address"], other["port"], other["token"])
    return {}
