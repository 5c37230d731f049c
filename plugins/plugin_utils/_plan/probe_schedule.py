"""Decide who probes whom.

Hosts stand in a ring and dial the same number of steps to either side, so every pair is tried both ways.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")
ALL_PAIRS_UP_TO_HOSTS = 128
SAMPLED_PEERS = 32


def spread_steps(size: int, peers: int) -> list[int]:
    """Return the steps round the ring that give each host this many peers, from its neighbours to the far side."""
    if size - 1 <= peers:
        return list(range(1, size // 2 + 1))
    count = peers // 2
    return [1 + index * ((size - 1) // 2 - 1) // (count - 1) for index in range(count)]


def proof_steps(size: int) -> list[int]:
    return spread_steps(size, size if size <= ALL_PAIRS_UP_TO_HOSTS else SAMPLED_PEERS)


def screen_steps(size: int) -> list[int]:
    """Return the steps for a first screening of up to four peers, all of which the full proof would dial too."""
    steps = proof_steps(size)
    if not steps:
        return []
    return sorted({steps[0], steps[len(steps) * 2 // 3]})


def peers_at(ring: Sequence[Item], index: int, steps: Sequence[int]) -> list[Item]:
    positions = []
    for step in steps:
        positions += [(index + step) % len(ring), (index - step) % len(ring)]
    return [ring[position] for position in dict.fromkeys(positions)]
