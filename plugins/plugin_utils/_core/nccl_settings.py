"""Check the user's NCCL settings, and spell them as NCCL reads them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .inputs import InputError, as_mapping

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
MAX_VALUE_BYTES = 1023
# These are proven before they are written, so they have variables of their own.
PLANNED = {
    "NCCL_SOCKET_IFNAME": "fabric_plan_interface",
    "NCCL_SOCKET_FAMILY": "fabric_plan_address_family",
    "NCCL_IB_HCA": "fabric_plan_rdma_ports",
}
# NCCL reads the word "true" as 0.
TRUTH_WORDS = {"true": "1", "yes": "1", "on": "1", "false": "0", "no": "0", "off": "0"}


def checked_settings(given: Any, *, variable: str = "nccl_config_settings") -> dict[str, str]:
    try:
        settings = given if isinstance(given, Mapping) else as_mapping(given or {})
    except TypeError:
        raise InputError(f"{variable} must be a mapping, such as {{NCCL_DEBUG: WARN}}.") from None
    return {str(name): _checked_value(variable, name, value) for name, value in settings.items()}


def disables_rdma(settings: Mapping[str, str]) -> bool:
    disabled = re.match(r"\s*0*[1-9]", settings.get("NCCL_IB_DISABLE", ""))
    return bool(disabled) or settings.get("NCCL_NET", "").lower() == "socket"


def picks_gid_itself(nccl_version: str | None) -> bool:
    """Return whether this NCCL finds the GID index itself, as 2.21 and later do.

    An unknown version counts as recent.
    """
    return nccl_version is None or tuple(map(int, nccl_version.split(".")[:2])) >= (2, 21)


def _checked_value(variable: str, name: Any, value: Any) -> str:
    if not isinstance(name, str) or not VARIABLE_NAME.fullmatch(name):
        raise InputError(f"{variable} has the key {name!r}, which is not a variable's name.")
    where = f"{variable}.{name}"
    if name in PLANNED:
        raise InputError(f"{where} would be written unproven. Set {PLANNED[name]} instead.")
    if not isinstance(value, (str, int, float)):
        raise InputError(f"{where} must be text, a number or a boolean, not {value!r}.")
    text = str(int(value)) if isinstance(value, bool) else str(value)
    if not text.isprintable():
        raise InputError(f"{where} has a line break or another control character in its value.")
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        raise InputError(f"{where} has quotes around its value, which NCCL would take as part of it.")
    if len(text.encode()) > MAX_VALUE_BYTES:
        raise InputError(f"{where} is longer than the {MAX_VALUE_BYTES} bytes that NCCL reads.")
    return TRUTH_WORDS.get(text.lower(), text) if name.startswith("NCCL_") else text
