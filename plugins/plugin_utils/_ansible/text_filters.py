"""Check the input of the public filters that read a tool's output, and turn their errors into Ansible's."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ansible.errors import AnsibleFilterError

from ...module_utils._parsers.output import OutputError

Result = TypeVar("Result")


def parsed(name: str, parser: Callable[[str], Result], text: object) -> Result:
    if not isinstance(text, str):
        # Printing an undefined variable raises Ansible's own error, which names it.
        raise AnsibleFilterError(f"{name} takes text, such as a command's stdout, not {str(text)[:60]}")
    try:
        return parser(text)
    except OutputError as error:
        raise AnsibleFilterError(f"{name}: {error}") from None
