"""How much each value of fabric_verify_profile tests."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

ProfileName = Literal["quick", "standard", "acceptance"]


@dataclass(frozen=True, kw_only=True)
class Profile:
    # The defaults for the variables of fabric_verify, by their names without the prefix.
    defaults: Mapping[str, Any]
    # In the layer gpu_compute: how long matrix products are timed, and how often each calculation is checked.
    speed_seconds: int
    repeats: int
    # Acceptance signs off a delivery: the GPUs' memory is filled, DCGM runs, and an untested GPU fails the run.
    is_acceptance: bool = False


STANDARD_DEFAULTS = {"seconds": 4, "keep_output": False}
PROFILES: dict[ProfileName, Profile] = {
    # This profile runs just before a job, while other jobs are using the fabric.
    "quick": Profile(defaults=STANDARD_DEFAULTS | {"seconds": 2, "shared_fabric": True}, speed_seconds=5, repeats=1),
    "standard": Profile(defaults=STANDARD_DEFAULTS, speed_seconds=20, repeats=2),
    "acceptance": Profile(
        defaults=STANDARD_DEFAULTS | {"soak_seconds": 3600, "keep_output": True},
        speed_seconds=20,
        repeats=4,
        is_acceptance=True,
    ),
}
