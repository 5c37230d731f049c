"""Find the host behind a line that does not name one as NCCL does."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from .nccl_log_events import Sighting
from .nccl_log_host import HostLog
from .nccl_log_ranks import Ranks

_ADDRESS = re.compile(r"[\d.]+|.*:.*")


def address_owners(hosts: Mapping[str, HostLog]) -> dict[str, str]:
    holders = Counter(host.address for host in hosts.values())
    return {host.address: name for name, host in hosts.items() if host.address and holders[host.address] == 1}


def is_address(name: str) -> bool:
    return bool(_ADDRESS.fullmatch(name))


def short_name(name: str) -> str:
    """Return a host's name without its domain, as NCCL prints it. An address stays whole."""
    return name if is_address(name) else name.partition(".")[0]


class Origins:
    def __init__(
        self,
        *,
        hosts: Mapping[str, HostLog],
        ranks: Ranks,
        sightings: Sequence[Sighting],
        hosts_by_file: Mapping[str | None, set[str]],
        hosts_by_task: Mapping[int, str],
    ) -> None:
        self._owners = address_owners(hosts)
        self._rank_hosts = ranks.hosts()
        self._hosts_by_file = hosts_by_file
        self._hosts_by_task = hosts_by_task
        stated = {short_name(each.origin.host) for each in sightings if each.origin.host}
        self._known = {*hosts, *ranks.by_host, *stated}
        # One file with one host's lines may still be the output of many hosts, of which the others said nothing.
        single = {host for found in hosts_by_file.values() if len(found) == 1 for host in found}
        is_on_one_host = len(hosts) == 1 and all(host.multi_node is False for host in hosts.values())
        self._has_a_file_per_host = len(single) > 1 or is_on_one_host

    def host_of(self, sighting: Sighting) -> str | None:
        origin = sighting.origin
        if origin.host:
            return self._owners.get(origin.host) or short_name(origin.host)
        if origin.label and (labelled := self._named(origin.label)):
            return labelled
        if origin.rank in self._rank_hosts:
            return self._rank_hosts[origin.rank]
        if origin.task is not None and origin.task in self._hosts_by_task:
            return self._hosts_by_task[origin.task]
        # Slurm and mpirun print in one place what happened in another.
        return self._host_of_file(sighting.file) if sighting.level != "EXIT" else None

    def _named(self, word: str) -> str | None:
        if short_name(word) in self._known:
            return short_name(word)
        return self._owners.get(word)

    def _host_of_file(self, file: str | None) -> str | None:
        speakers = self._hosts_by_file.get(file, set())
        if len(speakers) == 1 and self._has_a_file_per_host:
            return next(iter(speakers))
        if len(speakers) > 1 or not file:
            return None
        named = [host for host in self._known if host in file and _has_word(file, host)]
        return named[0] if len(named) == 1 else None


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text))
