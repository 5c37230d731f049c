"""The cluster as we last knew it, which may be larger than this play."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class KnownHost:
    # The leaf of each port or interface, by the port's name.
    switches: Mapping[str, str] = field(default_factory=dict)
    # The leaves that were inferred from latency. We made up their names.
    inferred_switches: Mapping[str, str] = field(default_factory=dict)
    # The host's NVLink clique, which is a rack or a part of one.
    rack: str | None = None
    # For a host outside this play: the checks that it last failed, each with its device.
    failing: Collection[tuple[str, str | None]] = ()
    # Whether the user gave the host a different job environment from most hosts.
    has_own_job_settings: bool = False


Cluster = Mapping[str, KnownHost]
