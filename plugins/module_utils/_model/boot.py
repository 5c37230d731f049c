"""Kernel options: those that run, and those that the next boot brings."""

from __future__ import annotations

from dataclasses import dataclass, field

from .state import STATE_FORMAT

# On x86 the kernel drops whatever is beyond this length.
MAX_COMMAND_LINE = 2047


@dataclass(frozen=True)
class Staged:
    """What the next boot is meant to bring."""

    iommu: str | None = None
    # Each bridge whose redirection is turned off, with the control word that it had before.
    bridges: dict[str, int] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    # Those of the options that we put there, and the kernels on which the site had some of them first.
    added: list[str] = field(default_factory=list)
    site_had: dict[str, list[str]] = field(default_factory=dict)
    format: int = STATE_FORMAT


@dataclass(frozen=True)
class BootFacts:
    staged: Staged = field(default_factory=Staged)
    running: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    site_options: list[str] = field(default_factory=list)
    loader_error: str | None = None
