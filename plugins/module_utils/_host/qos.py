"""A RoCE port's trust, DSCP map, PFC and ECN. Nothing here changes a setting."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from .._model.links import Qos
from .._parsers.output import OutputError
from .._parsers.qos import parse_dcb, parse_mlnx_qos
from .._system.process import find_tool, run
from .._system.sysfs import read_integer, read_text

SECONDS = 20
PRIORITIES = range(8)


def read_qos(*, interface: Path, class_file: Path, is_mlx5: bool) -> Qos:
    """Read a port's QoS settings. `interface` is its folder in sysfs."""
    has_mlnx_qos = is_mlx5 and find_tool("mlnx_qos")
    try:
        if has_mlnx_qos:
            qos = parse_mlnx_qos(_output("mlnx_qos", "-i", interface.name))
        else:
            qos = _from_dcb(interface.name, is_mlx5=is_mlx5)
    except OutputError as error:
        qos = Qos(error=str(error), lacks_tool=not (has_mlnx_qos or find_tool("dcb")))
    forced = re.search(r"Global tclass=(\d+)", read_text(class_file) or "")
    return replace(qos, ecn=_ecn(interface), forced_class=int(forced[1]) if forced else None)


def _from_dcb(interface: str, *, is_mlx5: bool) -> Qos:
    qos = parse_dcb(
        pfc_text=_output("dcb", "-j", "pfc", "show", "dev", interface, "prio-pfc"),
        app_text=_output("dcb", "-j", "app", "show", "dev", interface, "dscp-prio"),
    )
    # mlx5 trusts DSCP exactly while its map has an entry.
    if is_mlx5 and qos.trust is None:
        return replace(qos, trust="pcp")
    return qos


def _output(*command: str) -> str:
    answer = run(command, SECONDS)
    if not answer.ok:
        raise OutputError(answer.message if answer.code is None else f"{command[0]} says: {answer.message}")
    return answer.stdout


def _ecn(interface: Path) -> list[int] | None:
    """Return the priorities on which the port both sends and obeys ECN notices. Only NVIDIA's own driver shows that."""
    enabled = []
    for priority in PRIORITIES:
        flags = [read_integer(interface / "ecn" / role / "enable" / str(priority)) for role in ("roce_np", "roce_rp")]
        if None in flags:
            return None
        if all(flags):
            enabled.append(priority)
    return enabled
