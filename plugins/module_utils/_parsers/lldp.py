"""Read `lldpctl -f json0`, in which every value is a list however many there are."""

from __future__ import annotations

import json
from typing import Any

from .._model.cabling import Neighbour
from .json_values import SHAPE_ERRORS, as_text
from .output import OutputError


def parse_lldp(text: str) -> dict[str, list[Neighbour]]:
    """Return the neighbours of each interface."""
    try:
        return _neighbours(json.loads(text))
    except SHAPE_ERRORS as error:
        raise OutputError(f"lldpctl's JSON is damaged, or of another form: {error}") from None


def _neighbours(document: object) -> dict[str, list[Neighbour]]:
    neighbours: dict[str, list[Neighbour]] = {}
    for entry in _first(document, "lldp").get("interface", []):
        chassis = _first(entry, "chassis")
        identity = _value(_first(chassis, "id"))
        if identity:
            name = _value(_first(chassis, "name"))
            neighbour = Neighbour(identity=identity, name=name, port=_port_name(_first(entry, "port")))
            neighbours.setdefault(as_text(entry["name"]), []).append(neighbour)
    return neighbours


def _first(parent: object, key: str) -> dict[str, Any]:
    listed = parent.get(key, []) if isinstance(parent, dict) else None
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise ValueError(f"{key} is not a list of objects")
    return next(iter(listed), {})


def _port_name(port: dict[str, Any]) -> str | None:
    identity = _first(port, "id")
    description = _value(_first(port, "descr"))
    return description if description and identity.get("type") == "mac" else _value(identity)


def _value(item: dict[str, Any]) -> str | None:
    return as_text(item["value"]) if "value" in item else None
