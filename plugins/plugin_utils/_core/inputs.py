"""Users' variables as they really arrive: from YAML, from INI inventories, or as text after `-e`.

Ansible's validators are imported where they are used, so that the engine loads without Ansible.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import yaml

State = Literal["present", "absent"]

ROLES_FOLDER = Path(__file__).parents[3] / "roles"
# PyYAML has the fast loader only where it was built with libyaml.
YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class InputError(Exception):
    """Input that the user must mend. The message names the variable."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


def _read_specs() -> dict[str, dict[str, Any]]:
    specs = {}
    for path in ROLES_FOLDER.glob("*/meta/argument_specs.yml"):
        specs[path.parents[1].name] = yaml.load(path.read_bytes(), YAML_LOADER)["argument_specs"]["main"]["options"]
    return specs


# Each role's variables, with their types, choices and defaults. Read on import, which Ansible does before it forks.
ROLE_SPECS = _read_specs()


def role_inputs(role: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the role's variables without their prefix, converted and checked by its argument_specs.yml."""
    from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

    spec = ROLE_SPECS[role]
    values = {}
    for name, option in spec.items():
        value = given.get(name)
        if option["type"] == "list" and isinstance(value, str):
            values[name] = _split(value)
        elif value is not None and (value != "" or option["type"] == "raw"):
            values[name] = value

    result = ArgumentSpecValidator(spec).validate(values)
    if result.error_messages:
        raise InputError(f"A variable of {role} is wrong: {'; '.join(result.error_messages)}")

    for name, value in values.items():
        # No count, time or limit of ours can be zero. Ansible would also take `true` for 1.
        if spec[name]["type"] in ("int", "float"):
            as_positive(name, value)
    return {name.removeprefix(f"{role}_"): value for name, value in result.validated_parameters.items()}


def checked_state(value: Any) -> State:
    """Validate gpufabric_state, which is in no role's argument spec because it belongs to them all."""
    if value in (None, "present"):
        return "present"
    if value == "absent":
        return "absent"
    raise InputError(f"gpufabric_state must be one of present, absent, not {value!r}.")


def as_mapping(value: Any) -> dict[Any, Any]:
    """Return a mapping, which may arrive as text, as Ansible reads it. Raise TypeError for any other value."""
    from ansible.module_utils.common.validation import check_type_dict

    return dict(check_type_dict(value))


def as_names(name: str, value: Any, pattern: str, example: str) -> list[str]:
    """Return the names in a list or in one text with commas. Each must match the pattern."""
    items = _split(value) if isinstance(value, str) else value or []
    if not isinstance(items, Sequence):
        raise InputError(f"{name} must be a list, such as [{example}].")
    names = [str(item).strip() for item in items if str(item).strip()]
    for item in names:
        if not re.fullmatch(pattern, item):
            raise InputError(f"{name} holds {item!r}. Give plain, exact names, such as {example}.")
    return list(dict.fromkeys(names))


def as_positive(name: str, value: Any) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{name} must be a number above zero, not {value!r}.")
    return number


def user_path(given: Any) -> Path:
    """Return a path from the user as an absolute one. A relative path starts where Ansible was started."""
    return Path(str(given)).expanduser().absolute()


def _split(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
