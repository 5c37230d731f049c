"""The versions and settings of the hosts, and what changed in them between two runs."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from sqlite3 import Connection
from typing import Any, NamedTuple

from .._core.words import counted, in_order

# The variables of a run that affect its figures.
LOAD_OPTIONS = ("seconds", "profile", "runner", "container_image", "python_environment", "launcher", "shared_fabric")


class Change(NamedTuple):
    what: str
    before: str | None
    after: str | None
    # This is empty for a change in the run's own options.
    hosts: list[str]

    @property
    def in_words(self) -> str:
        where = f" on {counted(len(self.hosts), 'host')}" if self.hosts else ""
        return f"{self.what} from {self.before or 'none'} to {self.after or 'none'}{where}"


def setup_of(entry: Mapping[str, Any]) -> dict[str, str]:
    """Return a host's versions and settings, from its `entry` in verify.json."""
    setup = {**entry.get("versions", {}), **entry.get("settings", {})}
    setup["firmware"] = ", ".join(sorted(set(filter(None, entry.get("firmware", {}).values()))))
    setup |= {name: entry.get(name) for name in ("transport", "gpudirect", "iommu")}
    for name, key in (("measured NCCL", "measured_library"), ("measured BLAS", "measured_blas")):
        setup[name] = entry.get(key, {}).get("version")
    return {name: str(value) for name, value in setup.items() if value}


def setups_in(database: Connection, run: int) -> dict[str, Mapping[str, str]]:
    """Return each host's versions and settings in a run. A host that could not be read is left out."""
    rows = database.execute("SELECT host, versions FROM hosts JOIN setups ON setups.id = setup WHERE run = ?", [run])
    parsed: dict[str, Mapping[str, str]] = {}
    setups = {}
    for host, versions in rows:
        if versions not in parsed:
            parsed[versions] = json.loads(versions)
        if parsed[versions]:
            setups[host] = parsed[versions]
    return setups


def changes_between(database: Connection, earlier: int, later: int) -> list[Change]:
    """Return what changed between two runs, with the changes on the most hosts first."""
    before, after = setups_in(database, earlier), setups_in(database, later)
    hosts: dict[tuple[str, str | None, str | None], list[str]] = defaultdict(list)
    for host in in_order(before.keys() & after.keys()):
        old, new = before[host], after[host]
        for what in sorted(old.keys() | new.keys()):
            # A version is absent where a run had no use for its tool. Only a setting can be taken away.
            is_comparable = what.startswith("NCCL_") or (what in old and what in new)
            if is_comparable and old.get(what) != new.get(what):
                hosts[what, old.get(what), new.get(what)].append(host)
    changes = [Change(*change, own) for change, own in hosts.items()]
    changes.sort(key=lambda change: -len(change.hosts))

    old, new = _run_settings(database, earlier), _run_settings(database, later)
    return changes + [Change(what, old[what], new[what], []) for what in old if what in new and old[what] != new[what]]


def _run_settings(database: Connection, run: int) -> dict[str, str]:
    ((version, text),) = database.execute("SELECT version, options FROM runs WHERE id = ?", [run])
    options = json.loads(text)
    settings = {f"fabric_verify_{name}": str(options[name]) for name in LOAD_OPTIONS if name in options}
    return settings | ({"gpufabric.nccl": version} if version else {})
