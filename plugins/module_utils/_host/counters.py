"""A port's error and congestion counters, from sysfs and from ethtool."""

from __future__ import annotations

import re
from pathlib import Path

from .._model.rdma import Counters
from .._parsers.output import with_cut_marked
from .._system.process import MAX_MESSAGE_CHARACTERS, find_tool, run
from .._system.sysfs import SYS, children, read_integer

ETHTOOL_SECONDS = 20
# What ethtool says of a bond, a VLAN or a bridge.
NO_STATISTICS = "no stats available"
# Only these counters are kept. Adapters also count every packet size and queue, which says nothing about faults.
TELLING = re.compile(
    "err|crc|symbol|down|drop|discard|miss|overrun|retr|seq|nak|timeout|duplicate|out_of|pause|pfc|ecn|cnp|marked"
    "|correct|fec|xmit_wait|carrier|unresponsive|impaired"
    "|fcs|jabber|signal_integrity|retx|outof|dup_"
)
PER_QUEUE = re.compile(r"(?:rx|tx|ch)_?\d+_(?!to_)|.*queue|\[\d+\]")


def read_counters(port: str, netdev: str, sys: Path = SYS) -> Counters:
    """Read the counters of an RDMA port and of an interface. Either name may be empty."""
    counters = Counters()
    if port:
        device, _, number = port.rpartition(":")
        directory = sys / "class/infiniband" / device / "ports" / number
        places = (directory / "counters", directory / "hw_counters", directory.parents[1] / "hw_counters")
        _add_files(counters, [path for place in places for path in children(place)])
        if not counters.values and not counters.unreadable:
            counters.unreadable.append("the port's counters in sysfs")
    if netdev:
        _add_files(counters, children(sys / "class/net" / netdev / "statistics"))
        if (downs := read_integer(sys / "class/net" / netdev / "carrier_down_count")) is not None:
            counters.values["carrier_down_count"] = downs
        _add_ethtool(counters, netdev)
    return counters


def _add_ethtool(counters: Counters, netdev: str) -> None:
    answer = run(["ethtool", "-S", netdev], ETHTOOL_SECONDS)
    listed = dict(re.findall(r"^[ \t]*(\S.*?): (.*)$", with_cut_marked(answer.stdout), re.MULTILINE))
    counts = {name: int(value) for name, value in listed.items() if re.fullmatch("[0-9]{1,20}", value)}
    counters.values.update({name: count for name, count in counts.items() if _is_telling(name)})
    if not answer.ok or not counts:
        trouble = answer.message
    else:
        strange = [f"{name}: {value}" for name, value in listed.items() if name not in counts and _is_telling(name)]
        trouble = ", ".join(strange)[:MAX_MESSAGE_CHARACTERS]
    if trouble:
        is_offered = find_tool("ethtool") and NO_STATISTICS not in trouble
        gaps = counters.unreadable if is_offered else counters.unavailable
        gaps.append(f"ethtool -S {netdev} ({trouble}){_version()}")


def _version() -> str:
    version = re.search(r"ethtool version \S+", run(["ethtool", "--version"], ETHTOOL_SECONDS).stdout)
    return f", with {version[0]}" if version else ""


def _add_files(counters: Counters, paths: list[Path]) -> None:
    for path in paths:
        if _is_telling(path.name):
            value = read_integer(path)
            if value is None:
                counters.unreadable.append(path.name)
            else:
                counters.values[path.name] = value


def _is_telling(name: str) -> bool:
    return bool(TELLING.search(name)) and not PER_QUEUE.match(name)
