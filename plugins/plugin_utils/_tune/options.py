"""The variables of the role nccl_tune, checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._core.inputs import InputError, role_inputs
from .._core.nccl_settings import checked_settings

DEFAULT_SETTINGS = {
    "NCCL_IB_QPS_PER_CONNECTION": ["2", "4"],
    "NCCL_BUFFSIZE": ["8388608", "16777216"],
    "NCCL_MIN_CTAS": ["16", "32"],
    "NCCL_MAX_CTAS": ["8", "16"],
}
FEWEST_REPEATS = 3


@dataclass(frozen=True)
class TuneOptions:
    # If this is empty, the default settings are tried.
    settings: dict[str, list[str]]
    repeats: int
    # The user's nccl_config_settings, which the variables file must not lose.
    configured: dict[str, str]


def tune_options(given: Mapping[str, Any], *, configured: Any) -> TuneOptions:
    inputs = role_inputs("nccl_tune", given)
    if inputs["repeats"] < FEWEST_REPEATS:
        raise InputError(f"nccl_tune_repeats must be at least {FEWEST_REPEATS}, or the noise cannot be known.")
    settings = {str(name): _values(name, values) for name, values in inputs["settings"].items()}
    return TuneOptions(settings=settings, repeats=inputs["repeats"], configured=checked_settings(configured))


def _values(name: Any, values: Any) -> list[str]:
    listed = values if isinstance(values, Sequence) and not isinstance(values, str) else [values]
    try:
        checked = list(dict.fromkeys(checked_settings({name: value})[name] for value in listed))
    except InputError as error:
        raise InputError(str(error.message).replace("nccl_config_settings", "nccl_tune_settings")) from None
    if not checked:
        raise InputError(f"nccl_tune_settings.{name} has no value to try.")
    return checked
