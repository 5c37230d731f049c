"""Look at a host on which a job is running."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal

from .._host.live.look import LiveHost


def answer(
    *,
    take: Literal["first", "second", "ras"],
    kernel_mark: str | None = None,
    rank_numbers: Mapping[str, int] | None = None,
) -> dict[str, Any]:
    """Take the first or the second look, or ask NCCL's RAS.

    The second look is given the first one's mark in the kernel's log, and each process's rank by its ID.
    """
    host = LiveHost()
    if take == "ras":
        return {"seen": asdict(host.ask_ras())}
    if take == "first":
        return {"seen": asdict(host.first_look())}
    numbers = {int(pid): int(rank) for pid, rank in (rank_numbers or {}).items()}
    return {"seen": asdict(host.second_look(kernel_mark=kernel_mark, rank_numbers=numbers))}
