"""Read nccl.conf, and the name lists in it, as NCCL does."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .nccl_settings import VARIABLE_NAME

REPEATED = "an earlier line sets the same name, and the first one wins"
ONLY_CR = "the line before it ends in a carriage return alone, so NCCL reads the two as one"


@dataclass
class ConfFile:
    settings: dict[str, str] = field(default_factory=dict)
    # Each line that does nothing, or not what it seems to, with the cause.
    ignored: list[tuple[str, str]] = field(default_factory=list)
    misread: dict[str, str] = field(default_factory=dict)


def parse_conf(text: str) -> ConfFile:
    conf = ConfFile()
    for line in text.split("\n"):
        first, *swallowed = line.split("\r")
        conf.ignored += [(visible, ONLY_CR) for visible in map(_visible, swallowed) if visible]
        visible = _visible(first)
        if not visible:
            continue
        name, equals, value = line.partition("=")
        if not (equals and VARIABLE_NAME.fullmatch(name)):
            conf.ignored.append((visible, _why_ignored(line)))
        elif name in conf.settings:
            if conf.settings[name] != value.removesuffix("\r"):
                conf.ignored.append((visible, REPEATED))
        else:
            conf.settings[name] = value.removesuffix("\r")
            if cause := _why_misread(value):
                conf.misread[name] = cause
    return conf


def list_selects(names: str, name: str, port: str | None = None) -> bool:
    """Return whether a value of NCCL_SOCKET_IFNAME or NCCL_IB_HCA selects this interface or RDMA port."""
    excluding = names.startswith("^")
    exact = names.removeprefix("^").startswith("=")
    entries = [entry.split(":") for entry in names.removeprefix("^").removeprefix("=").split(",") if entry]
    matched = not entries
    for entry in entries:
        # A rail and a plane may follow the port, which may then be left empty.
        has_port = port is None or entry[1:2] in ([], [""], [port])
        matched |= has_port and (name == entry[0] if exact else name.startswith(entry[0]))
    return matched != excluding


def _visible(line: str) -> str:
    """Return the line as a person sees it, without spaces or a byte order mark. A comment gives ""."""
    text = line.lstrip("\ufeff").strip()
    return "" if text.startswith("#") else text


def _why_ignored(line: str) -> str:
    if line.startswith("\ufeff"):
        return "it starts with a byte-order mark"
    if "\0" in line:
        return "it is not plain UTF-8 text"
    if re.match(r"\s*export\s", line):
        return "NCCL does not understand export"
    if line[0].isspace():
        return "it starts with a space"
    return "it has a space before the =" if re.match(r"\w+\s+=", line) else "it is not NAME=VALUE"


def _why_misread(value: str) -> str | None:
    if "\r" in value.rstrip("\r"):
        return "its line ends in a carriage return alone, so NCCL takes what follows as part of the value"
    if value.endswith("\r"):
        return "its line ends in CRLF, and NCCL before 2.30 keeps the carriage return in the value"
    if value != value.strip():
        return "NCCL keeps the spaces around its value"
    if value.startswith(("'", '"')):
        return "NCCL keeps the quotes in its value"
    return "NCCL keeps the trailing comment in its value" if re.search(r"\s#", value) else None
