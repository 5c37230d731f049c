"""The user's options that an agent is given at its start, because an order may not carry them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...module_utils._model.job_setup import JobSetup
from ...module_utils._model.probe import environment_root
from .options import TORCH_EXAMPLE, Options
from .secrets import secrets_of
from .tenant.settings import JobSettings

TORCH_SCRIPT = Path(__file__).parents[3] / "roles/fabric_verify/files/torch_all_reduce.py"
# Host keys are not checked: the addresses have just answered with their agents' keys, and verification may not add to
# known_hosts.
SSH_OPTIONS = (
    "-oBatchMode=yes",
    "-oConnectTimeout=15",
    "-oStrictHostKeyChecking=no",
    "-oUserKnownHostsFile=/dev/null",
    "-oLogLevel=ERROR",
)


def setup_of(options: Options, trials: Mapping[str, list[str]], settings: JobSettings | None = None) -> JobSetup:
    """Return the setup that an agent gets at its start. `settings` is given in a Slurm job or a pod."""
    arguments = {
        # SSH keeps the first value of an option, so the user's come first.
        "ssh": [*options.ssh_arguments, *SSH_OPTIONS],
        "mpirun": options.launcher_arguments,
        "srun": options.launcher_arguments,
    }
    if options.workload_command:
        arguments["sh"] = ["-c", _activation(options.python_environment) + _script(options.workload_command)]
    setup = JobSetup(
        user=options.user,
        environment=options.job_environment,
        secrets=secrets_of(options),
        arguments=arguments,
        trials=dict(trials),
    )
    return replace(setup, proven=settings.proven, removed=settings.removed, is_tenant=True) if settings else setup


def _activation(python_environment: str | None) -> str:
    """Return a shell line that makes the workload's `python3` and `torchrun` those of the Python environment."""
    if not python_environment:
        return ""
    folder = f"{environment_root(python_environment)}/bin"
    # The shell expands a tilde only where it is not quoted.
    tilde = re.match(r"~[\w.-]*/", folder)
    home = tilde.group() if tilde else ""
    return f'PATH={home}{shlex.quote(folder.removeprefix(home))}:"$PATH"\n'


def _script(workload_command: str) -> str:
    if workload_command == TORCH_EXAMPLE:
        return shlex.join(["python3", "-c", TORCH_SCRIPT.read_text()])
    return workload_command
