"""What a log shows of the job's settings and fabric, and remedies that are shortened to fit them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils._parsers.nccl_log import NcclLog
from ...module_utils._parsers.nccl_log_host import HostLog
from .._core.findings import Finding

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z`])")
_ADVISED_SETTING = re.compile(r"\b([NR]CCL_\w+)=(\w+)")
_SETTING_TO_CHOOSE = re.compile(r"\bSet ([NR]CCL_\w+) (?:to|on) ")
_ADVISED_VERSION = re.compile(r"Use NCCL ([\d.]+\d) or later")
_OF_EFA = re.compile(r"EFA|\befa|[Ss]ecurity group|Availability Zone")


def hosts_behind(log: NcclLog, names: Sequence[str]) -> list[HostLog]:
    """Return the hosts with these names, or all of the job's hosts if the log has none of them."""
    return [log.hosts[name] for name in names if name in log.hosts] or list(log.hosts.values())


def settings_of(log: NcclLog, names: Sequence[str]) -> dict[str, str]:
    """Return the settings on which those hosts do not disagree.

    NCCL prints only the settings that it has read so far.
    """
    values: dict[str, set[str]] = {}
    for host in hosts_behind(log, names):
        for name, value in host.settings.items():
            values.setdefault(name, set()).add(value)
    return {name: found.pop() for name, found in values.items() if len(found) == 1}


def is_on_other_fabric(log: NcclLog) -> bool:
    """Return whether the log shows InfiniBand, RoCE, Slingshot or the like, and no EFA."""
    hosts = log.hosts.values()
    if any(host.provider == "efa" for host in hosts):
        return False
    return any(map(_shows_other_fabric, hosts))


def _shows_other_fabric(host: HostLog) -> bool:
    has_other_provider = host.provider not in (None, "tcp", "sockets")
    return has_other_provider or bool(host.link_layers) or (host.interface or "").startswith(("hsn", "ib"))


def fitted(finding: Finding, log: NcclLog) -> Finding:
    """Return the finding without the advice that the log shows to be followed already, or to be for another fabric."""
    if not finding.remedy:
        return finding
    names = finding.concerned_hosts
    hosts, settings = hosts_behind(log, names), settings_of(log, names)
    if hosts and all(host.startup != "hidden" for host in hosts):
        settings["NCCL_DEBUG"] = "INFO"
    sentences = []
    for sentence in _SENTENCE_END.split(finding.remedy):
        if _is_done(sentence, settings, log.versions) or (_OF_EFA.search(sentence) and is_on_other_fabric(log)):
            continue
        sentences.append(sentence)
        to_choose = _SETTING_TO_CHOOSE.search(sentence)
        if to_choose and to_choose[1] in settings:
            sentences[-1] = sentence.replace("Set ", "Change ", 1)
            sentences.append(f'It is "{settings[to_choose[1]]}" now.')
    return replace(finding, remedy=" ".join(sentences) or "Read the lines before this one on the same host.")


def _is_done(sentence: str, settings: Mapping[str, str], versions: Sequence[str]) -> bool:
    advised = dict(_ADVISED_SETTING.findall(sentence))
    if "NCCL_DEBUG" in advised:
        return "NCCL_DEBUG" in settings
    if advised:
        return all(settings.get(name, "").lower() == value.lower() for name, value in advised.items())
    version = _ADVISED_VERSION.match(sentence)
    return bool(version and versions and min(map(_numbers, versions)) >= _numbers(version[1]))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]
