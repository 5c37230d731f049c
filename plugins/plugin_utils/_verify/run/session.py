"""The controller's end of a run: it hands turns of jobs to the conductor, and keeps track of who is still there."""

from __future__ import annotations

import contextlib
import itertools
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from ....module_utils._model.jobs import PORT, Command, Endpoint, Job, JobResult, Output, Turn, filled_in
from ....module_utils._model.known_jobs import KNOWN_JOBS
from ..._core import subjects
from ..._core.checks.run import RunCheck
from ..._core.findings import Finding
from ..._core.playbooks import playbook
from ..._core.vocabulary import Layer
from ..fleet import Fleet, Host
from ..ledger import Ledger
from ..limits import Hardware

Conduct = Callable[[Mapping[str, Endpoint], Sequence[Job]], Turn]
EXAMPLE_PORT = "18515"
# A launcher may start its ranks only on other hosts than its own.
LAUNCHERS = frozenset(tool for tool, job in KNOWN_JOBS.items() if job.is_launcher)


class Rider(Protocol):
    """A load that runs in the same turn as other jobs."""

    def jobs(self) -> list[Job]: ...

    def read(self, jobs: Sequence[Job], results: Sequence[JobResult]) -> None: ...


class Checkpoints(Protocol):
    """Where a long piece of work leaves its state for the next conductor. It may be begun once in a run."""

    def resume(self) -> Any:
        """Begin the work, and return the last state that was saved under an earlier conductor, or None."""

    def checkpoint(self, state: Any) -> None: ...


class Session:
    def __init__(
        self,
        fleet: Fleet,
        conduct: Conduct,
        say: Callable[[str], None],
        *,
        clock: Callable[[], float] = time.monotonic,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        self.fleet, self.options, self.say = fleet, fleet.options, say
        self.clock = clock
        self.ledger = Ledger()
        self.hardware = Hardware(fleet.hosts.values())
        self.layer: Layer = "platform"
        self.rounds = 0
        # What each tool printed, by a file name, when the user keeps it.
        self.outputs: dict[str, str] = {}
        self._conduct = conduct
        self._agents = {name: host.agent for name, host in fleet.hosts.items() if host.agent}
        self._absent = fleet.hosts.keys() - self._agents.keys()
        self._busy: set[str] = set()
        # The hosts that take load though they are busy, and have been so in this layer.
        self._disturbed: set[str] = set()
        # The hosts that have been asked whether they are busy since the last round began.
        self._asked: set[str] = set()
        self._carried: tuple[Sequence[Rider], bool] | None = None
        # The hosts and tools of the brief commands whose failure has been kept.
        self._kept_briefly: set[tuple[str, str]] = set()
        self._checkpoints = checkpoints
        # How many entries and outputs there were when the work with checkpoints began.
        self._sizes_at_resume = 0, 0

    @property
    def hosts(self) -> list[Host]:
        """Return the hosts that may take load."""
        return [host for name, host in self.fleet.hosts.items() if name not in self._absent]

    def is_absent(self, host: str) -> bool:
        return host in self._absent

    def leave_out(self, host: str, finding: Finding) -> None:
        if host not in self._absent:
            self._absent.add(host)
            self.ledger.add(self.layer, [finding])

    def leave_out_busy(self, host: str, reason: str) -> None:
        finding = Finding(
            check=RunCheck.BUSY,
            status="fail",
            subject=subjects.Host(host),
            summary=f"It is busy, so it was not measured: {reason}.",
            remedy="Run again when it is idle, or set fabric_verify_allow_busy. To look into the job that holds it, "
            f"run {playbook('inspect_gpu_job')}.",
        )
        self._busy.add(host)
        self.leave_out(host, finding)

    def start_layer(self, layer: Layer) -> None:
        self.layer = layer
        self._disturbed.clear()
        self._asked.clear()

    def idle_hosts(self, hosts: Sequence[Host]) -> list[Host]:
        """Ask these hosts whether they are busy, and return those that may take load."""
        asked = [host for host in hosts if not self.is_absent(host.name)]
        for host, output in zip(asked, self.ask(Command(host.name, "busy") for host in asked)):
            self._asked.add(host.name)
            if not output.parsed and output.code == 0:
                continue
            if host.options.allow_busy:
                self._disturbed.add(host.name)
            else:
                self.leave_out_busy(host.name, output.parsed or f"nothing shows that it is idle ({output.message})")
        return [host for host in hosts if not self.is_absent(host.name)]

    def was_idle(self, host: str) -> bool:
        """Return whether the host has answered that it is idle each time that it was asked in this layer."""
        return host not in self._absent and host not in self._disturbed

    def start_round(self, description: str) -> None:
        """Announce a round, after asking the layer's hosts whether they are busy.

        A scheduler may start a job at any time.
        """
        unasked = self.ledger.entered[self.layer] - self._asked
        self.idle_hosts([host for host in self.hosts if host.name in unasked])
        self._asked.clear()
        self.rounds += 1
        self.ledger.coverage[self.layer]["rounds"] = count = self.ledger.coverage[self.layer].get("rounds", 0) + 1
        self.say(f"{self.layer}, round {count}: {description}")

    def run(self, jobs: Sequence[Job]) -> list[JobResult]:
        """Run jobs as one turn. A job that would load a busy host is not started, and gets an empty result."""
        if self._carried and jobs:
            riders, is_brief = self._carried
            return self.run_together(jobs, riders, is_brief=is_brief)
        return self._run_unless_busy(jobs)

    def run_together(self, jobs: Sequence[Job], riders: Sequence[Rider], *, is_brief: bool) -> list[JobResult]:
        """Run `jobs` in one turn with the riders' jobs, and return the results of `jobs`. Each rider reads its own."""
        shares = [jobs, *(rider.jobs() for rider in riders)]
        every_job = list(itertools.chain.from_iterable(shares))
        for job in every_job:
            for command in job.commands:
                command.is_brief = is_brief
        results = iter(self._run_unless_busy(every_job))
        own = list(itertools.islice(results, len(jobs)))
        for rider, share in zip(riders, shares[1:]):
            rider.read(share, list(itertools.islice(results, len(share))))
        return own

    @contextlib.contextmanager
    def carrying(self, riders: Sequence[Rider], *, is_brief: bool) -> Iterator[None]:
        """Make the riders' jobs go with every turn within the block."""
        self._carried = riders, is_brief
        try:
            yield
        finally:
            self._carried = None

    def resume(self) -> Any:
        """Resume as `Checkpoints.resume` does, and also restore which hosts were left out meanwhile, and why."""
        self._sizes_at_resume = len(self.ledger.entries), len(self.outputs)
        if not (self._checkpoints and (saved := self._checkpoints.resume())):
            return None
        state, self._absent, self._busy, self._disturbed, entries, outputs = saved
        self.ledger.entries += entries
        self.outputs.update(outputs)
        return state

    def checkpoint(self, state: Any) -> None:
        if self._checkpoints:
            first_entry, first_output = self._sizes_at_resume
            news = self.ledger.entries[first_entry:], list(self.outputs.items())[first_output:]
            self._checkpoints.checkpoint((state, self._absent, self._busy, self._disturbed, *news))

    def _run_unless_busy(self, jobs: Sequence[Job]) -> list[JobResult]:
        if not self._busy:
            return self._run(jobs)
        may_start = [not self._loads_a_busy_host(job) for job in jobs]
        results = iter(self._run(list(itertools.compress(jobs, may_start))))
        return [next(results) if starts else JobResult() for starts in may_start]

    def _loads_a_busy_host(self, job: Job) -> bool:
        return any(command.host in self._busy and command.tool not in LAUNCHERS for command in job.commands)

    def _run(self, jobs: Sequence[Job]) -> list[JobResult]:
        if not jobs:
            return []
        # Every agent is called, because one that is left alone for long ends itself.
        spared = set(self._absent)
        if spared:
            spared -= {command.host for job in jobs for command in job.commands}
        turn = self._conduct({name: agent for name, agent in self._agents.items() if name not in spared}, jobs)
        for host, reason in turn.lost.items():
            self.leave_out(host, _lost(host, reason))
        for host in turn.taken:
            self.leave_out(host, _taken(host))
        if self.options.keep_output:
            self._keep(jobs, turn.results)
        return turn.results

    def ask(self, commands: Iterable[Command]) -> list[Output]:
        results = self._run_unless_busy([Job(command) for command in commands])
        return [result.client or Output(message="the host was lost") for result in results]

    def close(self) -> None:
        if self._agents:
            self._conduct(self._agents, [])

    def command_text(self, command: Command) -> str:
        """Return the command as its user would type it, without the values of the job's environment."""
        host = self.fleet.hosts[command.host]
        lines, words = host.command_lines, []
        if host.is_operators and (user := lines.user(command)):
            words += ["runuser", "-u", user, "--"]
        if command.cpus:
            words += ["taskset", "-c", command.cpus]
        words += lines.to_show(filled_in(command, PORT, EXAMPLE_PORT))
        return shlex.join([*host.way_in, shlex.join(words)])

    def _keep(self, jobs: Sequence[Job], results: Sequence[JobResult]) -> None:
        for job, result in zip(jobs, results):
            runs = [(job.server, result.server), (job.client, result.client), *zip(job.followers, result.followers)]
            for command, output in runs:
                if command and output and output.text is not None and self._has_room_for(command):
                    name = f"{len(self.outputs) + 1:06}-{self.layer}-{command.tool}.txt"
                    self.outputs[name] = f"$ {self.command_text(command)}\n# exit status: {output.code}\n{output.text}"

    def _has_room_for(self, command: Command) -> bool:
        """Return whether to keep a command's output.

        A part that fails in every turn of a soak must not fill the memory.
        """
        if not command.is_brief:
            return True
        is_first = (command.host, command.tool) not in self._kept_briefly
        self._kept_briefly.add((command.host, command.tool))
        return is_first


def trouble_with(command: Command, output: Output, *, name: str | None = None) -> str | None:
    """Return why an output cannot be used, or None if it can. `name` replaces the tool's name in the text."""
    who = f"{name or command.tool} on {command.host}"
    if output.timed_out:
        return f"{who} timed out after: {output.message[-200:]}" if output.message else f"{who} timed out"
    if output.stopped:
        return f"{who} was stopped, because another host had failed"
    if output.code != 0:
        return f"{who} failed: {output.message or f'exit status {output.code}'}"
    if output.unreadable:
        return f"the output of {who} cannot be read: {output.unreadable}"
    return None


def _lost(host: str, reason: str) -> Finding:
    return Finding(
        check=RunCheck.HOST_REACHABLE,
        status="fail",
        subject=subjects.Host(host),
        summary=f"It was lost in mid-run: {reason}.",
        remedy="Check that it is up, and that it does not kill a login's processes (KillUserProcesses).",
    )


def _taken(host: str) -> Finding:
    return Finding(
        check=RunCheck.BUSY,
        status="fail",
        subject=subjects.Host(host),
        summary="Another verification is using it.",
        remedy="Wait for that run.",
    )
