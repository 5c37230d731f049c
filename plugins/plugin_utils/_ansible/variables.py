"""One host's variables, without Ansible's own types."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._core.inputs import ROLE_SPECS
from .internals import is_vaulted

WORD = re.compile(r"[A-Za-z_]\w*")
# These variables lead to those of every host.
NOT_FOLLOWED = ("hostvars", "vars", "groups")


class Variables:
    def __init__(self, templar: Any, raw: Mapping[str, Any]) -> None:
        self._templar, self._raw = templar, raw

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self._raw]

    def get(self, name: str) -> Any:
        return self.lookup([name]).get(name)

    def lookup(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the templated values of those variables that are set."""
        return dict(plain({name: self._templar.template(self._raw[name]) for name in names if name in self._raw}))

    def of_role(self, role: str) -> dict[str, Any]:
        return self.lookup(ROLE_SPECS[role])

    def vaulted_texts(self, name: str) -> list[str]:
        """Return the plain text of each inline vault value that the variable holds, or that its templates name."""
        texts = []
        seen, waiting = {name, *NOT_FOLLOWED}, [name]
        while waiting:
            for value in _leaves(self._raw.get(waiting.pop())):
                if is_vaulted(value):
                    texts.append(str(value))
                elif isinstance(value, str) and ("{{" in value or "{%" in value):
                    named = set(WORD.findall(value)) - seen
                    seen |= named
                    waiting += named
        return texts


def plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value
