"""One host's variables, without Ansible's own types."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._core.inputs import ROLE_SPECS
from .internals import is_from_an_encrypted_file, is_vaulted

WORD = re.compile(r"[A-Za-z_]\w*")
# These variables lead to those of every host.
NOT_FOLLOWED = ("hostvars", "vars", "groups")
JINJA = re.compile(r"\{[{%].*?[%}]\}", re.DOTALL)
NCCLS_OWN = ("NCCL_", "RCCL_")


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
        """Return the plain text of each vault value that the variable holds, or that its templates name.

        Some sites encrypt all their variables, so an encrypted file does not make a setting of NCCL's own a secret.
        """
        texts = [str(value) for value in self._values_behind(name) if is_vaulted(value)]
        for value in self._values_behind(name, without_keys=NCCLS_OWN):
            if isinstance(value, str) and is_from_an_encrypted_file(value):
                texts.append(max(JINJA.split(value), key=len))
        return texts

    def _values_behind(self, name: str, *, without_keys: tuple[str, ...] = ()) -> Iterator[Any]:
        seen, waiting = {name, *NOT_FOLLOWED}, [name]
        while waiting:
            for value in _leaves(self._raw.get(waiting.pop()), without_keys):
                yield value
                if isinstance(value, str) and JINJA.search(value):
                    named = set(WORD.findall(value)) - seen
                    seen |= named
                    waiting += named


def plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def _leaves(value: Any, without_keys: tuple[str, ...]) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = [item for key, item in value.items() if not str(key).startswith(without_keys)]
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item, without_keys)
    else:
        yield value
