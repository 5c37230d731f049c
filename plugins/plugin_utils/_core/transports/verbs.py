"""What InfiniBand and RoCE share: NCCL drives both through its own verbs transport."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ..limit import Limit
from .tcp import names_tcp
from .traits import Traits

LATENCY_US = 5.0
GRACE_LATENCY_US = 9.0
FALLBACK_REMEDY = "Give the job /dev/infiniband and the verbs libraries, and no device that it cannot open."
# NCCL reads a number as strtoll does with base 0. A negative one asks for its default.
NUMBER = re.compile(r"\s*\+?(?:0[xX](?P<hexadecimal>[0-9a-fA-F]+)|(?P<octal>0[0-7]*)|(?P<decimal>[0-9]+))")
BASES = {"hexadecimal": 16, "octal": 8, "decimal": 10}


class Verbs(Traits):
    uses_nccl_ib = True

    def nccl_settings(self, ports: Sequence[str]) -> dict[str, str]:
        return {"NCCL_IB_HCA": "=" + ",".join(ports)} if ports else {}

    def latency_limit(self, *, on_grace: bool) -> Limit:
        if on_grace:
            return Limit(GRACE_LATENCY_US, "the default on Grace")
        return Limit(LATENCY_US, "the default")

    def carried(self, *, network: str, provider: str | None) -> bool:
        # Plugins have names of their own, such as IBext_v8 and UCX.
        return not names_tcp(network, provider) and provider != "efa"


def number_in(settings: Mapping[str, str], name: str) -> int | None:
    """Return a setting's number as NCCL reads it, or None where NCCL takes its default."""
    number = NUMBER.match(settings.get(name, ""))
    if number and number.lastgroup:
        return int(number[number.lastgroup], BASES[number.lastgroup])
    return None


def flags_for(settings: Mapping[str, str], flags: Mapping[str, str]) -> list[str]:
    """Return perftest's flag and the number for each of these NCCL settings that is set."""
    arguments = []
    for name, flag in flags.items():
        if (number := number_in(settings, name)) is not None:
            arguments += [flag, str(number)]
    return arguments
