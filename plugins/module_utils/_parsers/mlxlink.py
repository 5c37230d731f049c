"""Read `mlxlink -m -c --json`. mstlink, its open-source build, prints the same."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from .._model.links import Gauge, Quantity, Signal
from .output import OutputError, clean_line, clean_lines, unexpected

COUNTERS, MODULE = "Physical Counters and BER Info", "Module Info"
TROUBLESHOOTING, TOOL = "Troubleshooting Info", "Tool Information"
RAW_BER, EFFECTIVE_BER, SYMBOL_BER = "Raw Physical BER", "Effective Physical BER", "Symbol BER"
NO_ISSUE = "No issue was observed"
GAUGES: dict[Quantity, str] = {
    "receive_power": "Rx Power Current [dBm]",
    "transmit_power": "Tx Power Current [dBm]",
    "temperature": "Temperature [C]",
    "bias_current": "Bias Current [mA]",
    "voltage": "Voltage [mV]",
}
NUMBER = r"-?\d{1,9}(?:\.\d{1,9})?"
GAUGE = re.compile(rf"({NUMBER}(?:,{NUMBER})*) ?\[({NUMBER})\.\.({NUMBER})\]", re.ASCII)
DECIMAL_COMMA = re.compile(r"\[[^\]]*\d,\d")
RATE = re.compile(r"\d{1,9}(?:\.\d{1,9})?(?:E-\d{1,3})?", re.ASCII | re.IGNORECASE)
# This is the adapter's way to say that it has seen no error.
NO_ERRORS = "15E-255"


def parse_mlxlink(text: str) -> Signal:
    document = _document(text)
    status = _section(document, "status")
    if status.get("code"):
        raise OutputError(_text(status, "message") or "It failed, and does not say why.")
    output = _section(_section(document, "result"), "output")
    counters, module = _section(output, COUNTERS), _section(output, MODULE)
    if not counters:
        raise OutputError(f"The output has no {COUNTERS}.")
    if any(DECIMAL_COMMA.search(_text(module, key) or "") for key in GAUGES.values()):
        raise OutputError("Its numbers have decimal commas, which cannot be told from the commas between lanes.")
    # InfiniBand also sends again what FEC cannot mend. Its symbol errors are what is left after that.
    ber = _number(counters, SYMBOL_BER)
    if ber is None:
        ber = _number(counters, EFFECTIVE_BER)
    gauges = (_gauge(quantity, _text(module, key)) for quantity, key in GAUGES.items())
    advice = _section(output, TROUBLESHOOTING)
    # Only words can be a verdict.
    verdict = _text(advice, "Recommendation") if isinstance(advice.get("Recommendation"), str) else None
    return Signal(
        raw_ber=_number(counters, RAW_BER),
        ber=ber,
        minutes=_number(counters, "Time Since Last Clear [Min]"),
        gauges=[gauge for gauge in gauges if gauge],
        part_number=_text(module, "Vendor Part Number"),
        serial=_text(module, "Vendor Serial Number"),
        verdict=None if verdict is None or verdict.startswith(NO_ISSUE) else verdict,
        unread=_unread(counters, module),
        tool_version=_text(_section(output, TOOL), "MFT Version") or _text(_section(output, TOOL), "MSTFLINT Version"),
    )


def _unread(counters: Mapping[str, Any], module: Mapping[str, Any]) -> list[str]:
    unread = []
    for key in (RAW_BER, EFFECTIVE_BER, SYMBOL_BER):
        if (text := _text(counters, key)) and _number(counters, key) is None:
            unread.append(f"{key} is {text[:40]!r}")
    for key in GAUGES.values():
        if (text := _text(module, key)) and not GAUGE.fullmatch(text) and not text.startswith("N/A"):
            unread.append(f"{key} is {text[:40]!r}")
    return unread


def _document(text: str) -> Any:
    """Return the JSON document in the output. Warnings may be printed before and after it."""
    _, brace, rest = "\n".join(clean_lines(text)).partition("{")
    try:
        return json.JSONDecoder().raw_decode(brace + rest)[0]
    except (ValueError, RecursionError):
        raise unexpected(text, "JSON") from None


def _section(parent: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = parent.get(key)
    return section if isinstance(section, dict) else {}


def _text(section: Mapping[str, Any], key: str) -> str | None:
    text = clean_line(" ".join(str(section.get(key) or "").split()))[:400]
    return None if text in ("", "N/A") else text


def _number(section: Mapping[str, Any], key: str) -> float | None:
    text = _text(section, key) or ""
    if text == NO_ERRORS:
        return 0.0
    return float(text) if RATE.fullmatch(text) else None


def _gauge(quantity: Quantity, text: str | None) -> Gauge | None:
    match = GAUGE.fullmatch(text or "")
    # A copper cable, or a module that measures nothing, gives an empty range.
    if not match or float(match[2]) >= float(match[3]):
        return None
    values = [float(value) for value in match[1].split(",")]
    return Gauge(quantity=quantity, values=values, low=float(match[2]), high=float(match[3]))
