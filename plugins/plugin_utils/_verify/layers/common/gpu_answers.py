"""Ask the agents about their hosts' GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from .....module_utils._model.gpu import DriverStatus
from .....module_utils._model.gpu_links import Interconnect, LinkCounters
from .....module_utils._model.jobs import Command
from ...._core.records import load
from ...fleet import Host
from ...run.session import Session, trouble_with

Answer = TypeVar("Answer", DriverStatus, Interconnect, LinkCounters)

QUESTIONS = {DriverStatus: "gpu_status", Interconnect: "gpu_links", LinkCounters: "gpu_link_errors"}
# An answer takes up to four calls of the vendor's tool.
ANSWER_SECONDS = 130


def ask_gpus(session: Session, hosts: Sequence[Host], kind: type[Answer]) -> dict[Host, Answer]:
    """Ask each host's agent about its GPUs. Where no answer comes, the record holds only the error."""
    commands = [Command(host.name, QUESTIONS[kind], seconds=ANSWER_SECONDS) for host in hosts]
    answers = {}
    for host, command, output in zip(hosts, commands, session.ask(commands)):
        trouble = trouble_with(command, output)
        answers[host] = kind(error=trouble) if trouble else load(kind, output.parsed)
    return answers
