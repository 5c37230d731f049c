"""The addresses and listening sockets of a process's network namespace, as /proc shows them to any user."""

from __future__ import annotations

import ipaddress
import re
import sys
from pathlib import Path
from typing import NamedTuple

from ..._system.sysfs import read_text

RAS_PORT = 28028
_LISTENING = re.compile(r"^ *\d+: (\w+):(\w{4}) \S+ 0A(?: +\S+){5} +(\d+)", re.MULTILINE)


class Listener(NamedTuple):
    # Where to connect to it from inside its namespace.
    address: str
    port: int
    # The socket's name among a process's open files.
    socket: str


def listeners_of(process: Path) -> list[Listener]:
    listeners = []
    for table in ("tcp", "tcp6"):
        for address, port, inode in _LISTENING.findall(read_text(process / "net" / table) or ""):
            listeners.append(Listener(_reachable(address), int(port, 16), f"socket:[{inode}]"))
    return listeners


def addresses_of(process: Path) -> list[str]:
    addresses = re.findall(r"-- ([\d.]+)\n\s+/32 host LOCAL", read_text(process / "net/fib_trie") or "")
    for digits in re.findall(r"^[0-9a-f]{32}", read_text(process / "net/if_inet6") or "", re.MULTILINE):
        addresses.append(str(ipaddress.IPv6Address(int(digits, 16))))
    return sorted(set(addresses))


def _reachable(hexadecimal: str) -> str:
    """Return an address to connect to, from one that the kernel prints as words in the machine's own byte order."""
    words = [int(hexadecimal[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(hexadecimal), 8)]
    address = ipaddress.ip_address(b"".join(words))
    if address.is_unspecified:
        return "127.0.0.1" if address.version == 4 else "::1"
    return str(address)
