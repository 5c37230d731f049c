"""The names by which the user runs our playbooks, for advice that works as it is printed."""

from __future__ import annotations

from pathlib import Path

from .version import ROOT


def playbook(name: str) -> str:
    """Return the name by which the user runs a playbook: its file in a clone, or else its fully qualified name."""
    if (ROOT / "MANIFEST.json").exists():
        return f"gpufabric.nccl.{name}"
    return f"{name.replace('_', '-')}.yml"


def playbook_from_here(name: str) -> str:
    """Return what `ansible-playbook` takes in the working directory, which may lie outside the clone."""
    known_as = playbook(name)
    if not known_as.endswith(".yml") or Path(known_as).exists():
        return known_as
    return str((ROOT / "plugins").resolve().parent / known_as)
