"""The whole command line of an order. An agent runs it, and the controller shows it in reports."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

from .gpu_vendors import GpuVendor
from .job_environment import CARRIER, ON_STANDARD_INPUT, UNPACKING_WORDS, packed, passing_carrier
from .job_setup import JobSetup
from .jobs import Command
from .known_jobs import KNOWN_JOBS, split_launch
from .launchers import MpiFacts
from .tools import Tool, bounded

# Every node has these, so they are not looked for.
NODE_COMMANDS = {"ssh": Tool("ssh")}
WORKLOAD = "sh"
# Each rank prints this before it becomes the benchmark.
RANK_MARK = "gpufabric-rank"
ANNOUNCE_RANK = (
    f'echo "{RANK_MARK} ${{OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}}'
    ' cpus=$(grep Cpus_allowed_list /proc/self/status | cut -f2) memlock=$(ulimit -l)" >&2'
)
CONTAINER_SETTINGS = "/etc/gpufabric/container.env"
# Each line goes before the arguments, which `env` gets. So those win, and then a name's first value, as in NCCL.
READ_SETTINGS = (
    'for file in {files}; do [ -r $file ] && while IFS= read -r line || [ -n "$line" ]; do '
    'case $line in [A-Za-z_]*=*) set -- "$line" "$@";; esac; done <$file; done'
)
# Docker, Podman and Enroot pass on no variable. Nor does an image see PMIx's files, which `hash` does without.
PASS_LAUNCHER = (
    'for name in $(env | grep -oE "^(OMPI|PMIX|PMI|SLURM)_[A-Za-z0-9_]*"); do '
    'set -- "$name=$(printenv $name)" "$@"; done; set -- PMIX_MCA_gds=hash "$@"'
)


@dataclass(frozen=True)
class CommandLines:
    tools: Mapping[str, Tool]
    setup: JobSetup
    vendor: GpuVendor
    mpi: MpiFacts
    # Whether the user's variables stand in the line, as they do in one that is only shown.
    spells_out_variables: bool = False

    def user(self, command: Command) -> str | None:
        """Return the user who runs the command through a login's PAM, or None for root and for nobody."""
        user = self.setup.user if KNOWN_JOBS[command.tool].runs_as == "job_user" else self.tools[command.tool].user
        return None if user == "root" else user

    def to_run(self, command: Command) -> list[str]:
        if KNOWN_JOBS[command.tool].is_launcher:
            return self._launch(command)
        return self._start(command, as_rank=False)

    def environment(self, command: Command) -> dict[str, str]:
        """Return what the process of `to_run` must be started with."""
        job = split_launch(command)[1] if KNOWN_JOBS[command.tool].is_launcher else command
        return packed(self._users_variables(job))

    def to_show(self, command: Command) -> list[str]:
        """Return the command line to show to the user. A plain one is shown without its deadline."""
        job, tool = KNOWN_JOBS[command.tool], self.tools[command.tool]
        if job.is_launcher or self._preparations(command):
            return replace(self, spells_out_variables=True).to_run(command)
        variables = self._variables(command)
        return [*tool.prefix, *(["env", *variables] if variables else []), *self._program(command)]

    def _start(self, command: Command, *, as_rank: bool) -> list[str]:
        *leading, _ = bounded(self.tools[command.tool], command.seconds)
        leading.append("env")
        keeps_its_gpus = self.setup.is_tenant and command.tool == WORKLOAD
        for name in (*(() if keeps_its_gpus else self.vendor.visibility_variables), *self.setup.removed):
            leading += ["-u", name]
        carried = self._users_variables(command)
        words = [each for each in self._variables(command) if each.partition("=")[0] not in carried]
        words += [*(UNPACKING_WORDS if carried else ()), *self._program(command)]
        steps = self._preparations(command)
        if as_rank:
            steps.insert(0, ANNOUNCE_RANK)
        if as_rank and self.tools[command.tool].prefix:
            steps.append(PASS_LAUNCHER)
        if not steps:
            return leading + words
        start = f'exec {shlex.join(leading)} "$@"'
        if carried and self.tools[command.tool].prefix:
            start = f'exec {shlex.join(passing_carrier(leading))} "$@"{ON_STANDARD_INPUT}'
        return ["sh", "-c", "; ".join([*steps, start]), "sh", *words]

    def _program(self, command: Command) -> list[str]:
        return [self.tools[command.tool].path, *self.setup.arguments.get(command.tool, []), *command.arguments]

    def _variables(self, command: Command) -> list[str]:
        job = KNOWN_JOBS[command.tool]
        variables = self.setup.proven | self.setup.environment if job.uses_nccl else {}
        if self._needs_mpi_libraries(command) and "LD_LIBRARY_PATH" in variables:
            variables["LD_LIBRARY_PATH"] = ":".join([variables["LD_LIBRARY_PATH"], *self.mpi.libraries])
        variables.update(command.environment)
        variables.update(job.environment)
        return [f"{name}={value}" for name, value in variables.items()]

    def _users_variables(self, command: Command) -> dict[str, str]:
        """Return those of the job's variables that may hold secrets, and so must stay out of its command line."""
        job = KNOWN_JOBS[command.tool]
        if self.spells_out_variables or not job.uses_nccl:
            return {}
        users = self.setup.environment.keys() - command.environment.keys() - job.environment.keys()
        assignments = (each.partition("=") for each in self._variables(command))
        return {name: value for name, _, value in assignments if name in users}

    def _preparations(self, command: Command) -> list[str]:
        """Return shell commands for whatever must be read on the node where the job runs."""
        if KNOWN_JOBS[command.tool].uses_nccl and self.tools[command.tool].prefix:
            # A container does not see the node's files.
            return [READ_SETTINGS.format(files=f"{self.vendor.settings_file} {CONTAINER_SETTINGS}")]
        return [self._export_mpi()] if self._needs_mpi_libraries(command) else []

    def _needs_mpi_libraries(self, command: Command) -> bool:
        return KNOWN_JOBS[command.tool].uses_mpi and bool(self.mpi.libraries) and not self.tools[command.tool].prefix

    def _export_mpi(self) -> str:
        libraries = shlex.quote(":".join(self.mpi.libraries))
        export = f'export LD_LIBRARY_PATH={libraries}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"'
        if self.mpi.relocated:
            export += f" OPAL_PREFIX={shlex.quote(str(self.mpi.home))}"
        return export

    def _launch(self, command: Command) -> list[str]:
        options, rank = split_launch(command)
        words = bounded(self.tools[command.tool], command.seconds)
        if command.tool == "mpirun":
            options += self._mpirun_options()
            if self._users_variables(rank):
                options += ["-x", CARRIER]
            if self.mpi.libraries:
                words = ["sh", "-c", f'{self._export_mpi()}; exec "$@"', "sh", *words]
        return [*words, *options, *self.setup.arguments.get(command.tool, []), *self._start(rank, as_rank=True)]

    def _mpirun_options(self) -> list[str]:
        """Return the options for how mpirun starts its daemons.

        With --prefix they get its folders, and OPAL_PREFIX where that is set.
        """
        ssh = " ".join(self.setup.arguments["ssh"])
        options = ["--prefix", self.mpi.home] if self.mpi.home else []
        if self.mpi.major_version < 5:
            return [*options, "--mca", "plm_rsh_args", ssh, "--mca", "plm_rsh_no_tree_spawn", "1"]
        return [*options, "--prtemca", "plm_ssh_args", ssh, "--prtemca", "plm_ssh_no_tree_spawn", "1"]
