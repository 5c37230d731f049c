"""Carry orders to probe listeners: this node's own, and those of other nodes, which saves each of them a call."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from .._system.channel import Channel, ChannelError
from .handshake import CONTROL_SECONDS, control_address, message

# As many as Ansible's default forks. More would crowd the listeners that they dial.
PARALLEL_ORDERS = 5
RELAY_SECONDS = 120

# A `ProbeOrder`, and a list of `ProbeResult`, as plain data.
Order = Mapping[str, Any]
Results = list[dict[str, Any]]


async def carry_own(order: Order) -> Results | None:
    """Give an order to this node's listener, and return its results, or None if it does not answer."""
    with contextlib.suppress(OSError, ChannelError, asyncio.TimeoutError):
        reader, writer = await asyncio.open_unix_connection(control_address(order["token"]))
        return await _hand_over(order, reader, writer, greeting_seconds=CONTROL_SECONDS)
    return None


async def carry_to_others(orders: Mapping[str, Order]) -> dict[str, Results]:
    """Give other nodes' listeners their orders, and return the results by host.

    A host that does not answer is left out, and nothing is concluded from that.
    """
    answered: dict[str, Results] = {}
    turns = asyncio.Semaphore(PARALLEL_ORDERS)

    async def carry(host: str, order: Order) -> None:
        seconds = order["timeout_seconds"]
        async with turns:
            with contextlib.suppress(OSError, ChannelError, asyncio.TimeoutError):
                connecting = asyncio.open_connection(order["address"], order["port"])
                reader, writer = await asyncio.wait_for(connecting, seconds)
                answered[host] = await _hand_over(order, reader, writer, greeting_seconds=seconds)

    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(asyncio.gather(*map(carry, orders, orders.values())), RELAY_SECONDS)
    return answered


async def _hand_over(
    order: Order, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, greeting_seconds: float
) -> Results:
    with contextlib.closing(Channel(reader, writer)) as channel:
        writer.write(message(order["token"], "order"))
        await asyncio.wait_for(channel.greet(order["key"], order["token"]), greeting_seconds)
        channel.send({"probes": order["probes"], "timeout_seconds": order["timeout_seconds"]})
        answer = await channel.receive()
    return list(answer["probed"])
