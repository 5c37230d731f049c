"""The changes that provisioning asks of a node, and what came of them."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class WantedFile:
    path: str
    content: str
    mode: str = "0644"
    # Others write to a shared file too: `content` becomes a marked block at its top, and the rest keeps its bytes.
    shared: bool = False


@dataclass
class FileChanges:
    """What happened to a role's files or, in check mode, what would have."""

    # Files of ours that are gone, and files that hold the site's text again.
    removed: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    # Whatever the user should know about a file.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SettingsFile:
    """nccl.conf as it was found, without our block."""

    site_text: str = ""
    readable_by_all: bool = True
