"""End probe listeners."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._probe.handshake import stop_remote_listener, tell_listener

PARALLEL_STOPS = 8


def answer(*, own: str, others: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """End this node's listener, whose token is `own`, and the `others`, each given by address, port and token."""
    tell_listener(own, "stop")
    with ThreadPoolExecutor(PARALLEL_STOPS) as pool:
        for other in others:
            pool.submit(stop_remote_listener, other["address"], other["port"], other["token"])
    return {}
