"""The limit that a measurement must meet."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Limit:
    # This is None where nothing says what to expect.
    value: float | None
    # How the limit was derived, or why there is none, in the words of the report.
    basis: str
    is_users: bool = False

    @classmethod
    def from_user(cls, value: float, variable: str) -> Limit:
        return cls(value, set_by_user(variable), is_users=True)


def set_by_user(variable: str) -> str:
    return f"set by fabric_verify_{variable}"
