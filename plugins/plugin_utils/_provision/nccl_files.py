"""The role nccl_config: the files that a node gets, and what to report once they are written."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ...module_utils._model.changes import FileChanges, SettingsFile, WantedFile
from ...module_utils._model.nccl import NcclChoice, Override
from ...module_utils._model.state import SAVED_PLAN
from .._core import subjects
from .._core.checks.settings import SettingsCheck
from .._core.findings import Finding, Outcome
from .._core.inputs import ROLES_FOLDER, InputError, State, role_inputs
from .._core.nccl_conf import parse_conf
from .._core.nccl_settings import checked_settings
from .._plan.plan import HostPlan
from .file_changes import files_outcome
from .nccl_content import Content, container_settings, host_settings, inert_settings, settings_in_force
from .nccl_findings import confirmation, override_findings, runtime_findings, settings_findings
from .secrets import refuse_secrets

SCRIPTS = ("nccl-env.sh", "with-host-env.sh")
SETTINGS_VARIABLES = ("nccl_config_settings", "nccl_config_container_settings")
RUNTIME_FILES = {"enroot": "/etc/enroot/environ.d/90-gpufabric.env", "apptainer": "/etc/gpufabric/apptainer.env"}
NCCL_CHECK_WORDS = {"pass": "confirmed", "skipped": "not confirmed", "fail": "disagrees"}
BLOCK_MARK = re.compile(r"^[ \t]*# (BEGIN|END) gpufabric\.nccl[ \t\r]*$", re.MULTILINE)

# This takes a template's path and the settings that it is to write, and returns the rendered text.
Render = Callable[[str, Mapping[str, str]], str]


@dataclass(frozen=True, kw_only=True)
class NcclOptions:
    settings: dict[str, str]
    container_settings: dict[str, str]
    runtimes: list[Literal["enroot", "apptainer"]]
    template: str
    container_template: str


@dataclass(frozen=True)
class FoundFile:
    """The node's nccl.conf before this run, or what the library of its GPUs reads instead."""

    path: str
    settings: SettingsFile


@dataclass(frozen=True)
class WrittenFiles:
    files: FileChanges
    # Check mode held a change back, so the library was not asked.
    unwritten: bool
    choice: NcclChoice | None
    overrides: list[Override]


def nccl_options(given: Mapping[str, Any], state: State, *, vaulted: Collection[str] = ()) -> NcclOptions:
    """Check the role's variables, and refuse secrets unless this is an undo, which takes them off the node.

    `vaulted` has the plain text of the vault values in the settings.
    """
    inputs = role_inputs("nccl_config", given)
    checked = {}
    for variable in SETTINGS_VARIABLES:
        settings = inputs[variable.removeprefix("nccl_config_")]
        if state == "present":
            refuse_secrets(variable, {str(name): str(value) for name, value in settings.items()}, vaulted=vaulted)
        checked[variable] = checked_settings(settings, variable=variable)
    return NcclOptions(
        settings=checked["nccl_config_settings"],
        container_settings=checked["nccl_config_container_settings"],
        runtimes=list(dict.fromkeys(inputs["container_runtimes"])),
        template=inputs["template"],
        container_template=inputs["container_template"],
    )


def wanted_files(
    plan: HostPlan, found: FoundFile, options: NcclOptions, render: Render
) -> tuple[list[WantedFile], Content]:
    """Return the files, and the settings that they really hold. A site's template may add to those that it is given."""
    block = _rendered(render, options.template, host_settings(plan, options.settings))
    ours = parse_conf(block).settings
    in_force = settings_in_force(ours, parse_conf(found.settings.site_text))

    users = {name: ours[name] for name in options.settings if name in ours} | options.container_settings
    environment = _rendered(render, options.container_template, container_settings(plan, in_force, users))
    container = _assignments(environment)
    content = Content(ours, in_force, container, inert_settings(container))

    files = [WantedFile(found.path, block, shared=True), WantedFile("/etc/gpufabric/container.env", environment)]
    for name in SCRIPTS:
        script = (ROLES_FOLDER / "nccl_config/files" / name).read_text(encoding="utf-8")
        files.append(WantedFile(f"/etc/gpufabric/{name}", script, mode="0755"))
    if plan.saved:
        files.append(WantedFile(str(SAVED_PLAN), json.dumps(asdict(plan.saved), indent=4, sort_keys=True)))
    for runtime in options.runtimes:
        text = _rendered(render, f"gpufabric-{runtime}.env.j2", content.inert)
        files.append(WantedFile(RUNTIME_FILES[runtime], text))
    return files, content


def nccl_outcome(
    host: str, *, plan: HostPlan, options: NcclOptions, found: FoundFile, content: Content, written: WrittenFiles
) -> Outcome:
    path = found.path
    confirmed = confirmation(host, plan, written.choice, written.unwritten, path=path)

    outcome = files_outcome(host, written.files)
    outcome.details |= {"nccl_check": NCCL_CHECK_WORDS[confirmed.status], "environment": content.container}
    outcome.findings += [
        confirmed,
        *settings_findings(host, plan, parse_conf(found.settings.site_text), content, path=path),
        *runtime_findings(host, content, options.runtimes),
        *override_findings(host, written.overrides, content.in_force, path=path),
    ]
    if not found.settings.readable_by_all:
        unreadable = Finding(
            check=SettingsCheck.MANAGED_FILE,
            status="warn",
            subject=subjects.Host(host),
            summary=f"Not every user can read {path}, and NCCL silently does without it.",
            remedy=f"Run: chmod a+r {path}",
        )
        outcome.findings.append(unreadable)
    return outcome


def _rendered(render: Render, template: str, values: Mapping[str, str]) -> str:
    text = render(template, values)
    if BLOCK_MARK.search(text):
        raise InputError(f"The template {template} must not have the BEGIN and END lines, which the role adds.")
    refuse_secrets(f"the template {template}", _assignments(text))
    return text if text.endswith("\n") else f"{text}\n"


def _assignments(text: str) -> dict[str, str]:
    """Read an environment file as Docker does, where a name's last line wins."""
    return dict(re.findall(r"^[ \t]*([A-Za-z_]\w*)=([^\r\n]*)", text, re.MULTILINE))
