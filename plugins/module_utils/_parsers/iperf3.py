"""Read the result of `iperf3 --json`."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .json_values import SHAPE_ERRORS, as_count, as_number
from .output import unexpected


@dataclass(frozen=True)
class Iperf3:
    gbit_s: float = 0.0
    # It is None where the kernel does not tell iperf3.
    retransmits: int | None = None
    # With --json, iperf3 exits 0 after an error on the way, and says so only here.
    error: str = ""


def parse_iperf3(text: str) -> Iperf3:
    try:
        document = json.loads(text)
        if document.get("error"):
            return Iperf3(error=str(document["error"]))
        received, sent = document["end"]["sum_received"], document["end"]["sum_sent"]
        bits_per_second = as_number(received["bits_per_second"])
        if bits_per_second < 0:
            raise ValueError("the rate is negative")
        retransmits = sent.get("retransmits")
        return Iperf3(bits_per_second / 1e9, None if retransmits is None else as_count(retransmits))
    except SHAPE_ERRORS:
        raise unexpected(text, "iperf3 result") from None
