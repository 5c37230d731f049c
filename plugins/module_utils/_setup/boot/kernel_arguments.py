"""Kernel command lines. An *option* is one item of an argument's list: `pci=a,b` holds `pci=a` and `pci=b`."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

from ..._system.state import NodeError
from ..._system.sysfs import read_text

LIST_KEYS = ("iommu", "intel_iommu", "amd_iommu", "iommu.passthrough", "pci")


@dataclass(frozen=True)
class BootEntry:
    kernel: str
    arguments: list[str]

    @property
    def options(self) -> list[str]:
        return options_of(self.arguments)


def grub_words(line: str) -> list[str]:
    """Split as GRUB does: quotes and backslashes go, and a bare semicolon ends the command."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(itertools.takewhile(lambda word: not word.startswith((";", "#")), lexer))
    except ValueError as error:
        raise NodeError(f"The kernel arguments `{line}` cannot be read: {error}.") from error


def options_of(arguments: Iterable[str]) -> list[str]:
    """Return the options that the kernel takes from these arguments. Whatever follows `--` goes to init."""
    options = []
    for argument in itertools.takewhile(lambda word: word != "--", arguments):
        name, _, values = argument.partition("=")
        key = name.replace("-", "_")
        options += [f"{key}={value}" for value in values.split(",")] if key in LIST_KEYS else [argument]
    return options


def without(options: Iterable[str], unwanted: Container[str]) -> list[str]:
    return [option for option in options if option not in unwanted]


def key_of(option: str) -> str:
    return option.partition("=")[0]


def running_options() -> list[str]:
    return options_of((read_text(Path("/proc/cmdline")) or "").replace('"', "").split())
