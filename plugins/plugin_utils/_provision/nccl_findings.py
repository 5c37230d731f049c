"""Warnings about a node's NCCL settings, and the verdict of libnccl itself."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from ...module_utils._model.nccl import NcclChoice, Override
from .._core import subjects, transports
from .._core.checks.check import Check
from .._core.checks.network import NetworkCheck
from .._core.checks.settings import SettingsCheck
from .._core.findings import Finding
from .._core.nccl_conf import ConfFile, list_selects
from .._core.nccl_settings import PLANNED, disables_rdma, picks_gid_itself
from .._core.vocabulary import Status
from .._core.words import listing
from .._plan.plan import HostPlan
from .nccl_content import Content, planned_settings
from .nccl_names import KNOWN_NAMES
from .secrets import is_secret_name

LISTED_LINES = 20
REPLACEMENTS = {
    "NCCL_TIMEOUT": "For how long a collective may take, pass timeout= to torch.distributed.init_process_group. "
    "For RDMA retries, set NCCL_IB_TIMEOUT, an exponent such as 22.",
    "NCCL_ASYNC_ERROR_HANDLING": "It is PyTorch's: set TORCH_NCCL_ASYNC_ERROR_HANDLING in the job's environment.",
    "NCCL_BLOCKING_WAIT": "It is PyTorch's: set TORCH_NCCL_BLOCKING_WAIT in the job's environment.",
}
# These variables override the file, even though it does not set them.
OVERRULING = {
    "NCCL_COMM_ID": "NCCL then ignores NCCL_SOCKET_IFNAME at start-up",
    "NCCL_CONF_FILE": "that file then beats this one",
}
# A wrong value of these stops RDMA, and the plan judged only the file's.
STEERING = ("NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_IB_PKEY")


def settings_findings(host: str, plan: HostPlan, vendor: ConfFile, content: Content, *, path: str) -> Iterator[Finding]:
    """Warn about a node's settings. `path` is /etc/nccl.conf, or what the library of its GPUs reads instead."""

    def warn(check: Check, summary: str, remedy: str) -> Finding:
        return Finding(check=check, status="warn", subject=subjects.Host(host), summary=summary, remedy=remedy)

    in_force = content.in_force
    transport = transports.named(plan.transport or "tcp")
    for name, value in planned_settings(plan).items():
        if content.ours.get(name) != value and name in PLANNED:
            summary = f"The template does not write {name}={value}, which is what was proven."
            yield warn(SettingsCheck.OVERRIDE, summary, "Have nccl_config_template write all of nccl_config_values.")
        elif (
            name in content.ours
            and name in vendor.settings
            and not means_the_same(name, vendor.settings[name], value, plan)
        ):
            summary = f"{name}={content.ours[name]} replaces {name}={vendor.settings[name]} in {path}."
            yield warn(
                SettingsCheck.VENDOR_REPLACED,
                summary,
                "To keep the earlier choice, name it in fabric_plan's variables.",
            )
    yield from line_findings(host, vendor, path=path, replaced=content.ours)
    for name in in_force:
        if name.upper().startswith("NCCL_") and name not in KNOWN_NAMES:
            yield warn(SettingsCheck.UNKNOWN_SETTING, f"NCCL 2.18 to 2.32 has no setting {name}.", _instead_of(name))
    if "NCCL_COMM_ID" in in_force:
        yield warn(SettingsCheck.OVERRIDE, f"{path} sets NCCL_COMM_ID, and {OVERRULING['NCCL_COMM_ID']}.", "Remove it.")
    if transport.ports_have_addresses and "NCCL_IB_GID_INDEX" in in_force and picks_gid_itself(plan.nccl_version):
        summary = (
            "NCCL_IB_GID_INDEX is pinned, but GID tables can change order, and NCCL 2.21 or later finds the index."
        )
        yield warn(
            NetworkCheck.GID_INDEX, summary, "Remove it. If a port has several addresses, set NCCL_IB_ADDR_RANGE."
        )
    if transport.uses_rdma and disables_rdma(in_force):
        summary = f"{path} turns RDMA off, so NCCL will use TCP and not the planned ports."
        yield warn(SettingsCheck.OVERRIDE, summary, "Remove NCCL_IB_DISABLE or NCCL_NET=Socket from it.")
    if paths := [name for name, value in content.container.items() if value.startswith("/")]:
        summary = f"In container.env, {listing(paths)} names a path on the host, which a container does not see."
        yield warn(SettingsCheck.HOST_PATH, summary, "Mount that path into the container at the same place.")
    left_out = in_force.keys() - content.container.keys()
    if secrets := [name for name in left_out if is_secret_name(name)]:
        summary = f"{listing(secrets)} in {path} has the name of a secret, and is left out of container.env."
        yield warn(SettingsCheck.CONTAINER_VALUE, summary, "Give it to the job through its scheduler.")
    if unfit := [name for name in left_out if not in_force[name].isprintable()]:
        summary = f"{listing(unfit)} has a control character in its value, and is left out of container.env."
        yield warn(SettingsCheck.CONTAINER_VALUE, summary, f"Mend that line of {path}.")


def line_findings(host: str, conf: ConfFile, *, path: str, replaced: Collection[str] = ()) -> Iterator[Finding]:
    """Warn of the lines that NCCL reads otherwise than a person would."""

    def warn(check: Check, summary: str, remedy: str) -> Finding:
        return Finding(check=check, status="warn", subject=subjects.Host(host), summary=summary, remedy=remedy)

    for line, cause in conf.ignored[:LISTED_LINES]:
        summary = f"NCCL ignores the line `{line[:200]}` in {path}: {cause}. It was kept as it is."
        yield warn(SettingsCheck.IGNORED_LINE, summary, "To make it take effect, put it in nccl_config_settings.")
    for name, cause in conf.misread.items():
        if name not in replaced:
            yield warn(SettingsCheck.MISREAD_LINE, f"{name} in {path} may not work: {cause}.", "Mend that line.")


def runtime_findings(host: str, content: Content, runtimes: Sequence[str]) -> Iterator[Finding]:
    if runtimes and (left_out := content.container.keys() - content.inert.keys()):
        summary = (
            f"{listing(left_out)} is left out for {listing(runtimes)}, which would expand characters in the value."
        )
        yield Finding(
            check=SettingsCheck.CONTAINER_VALUE,
            status="warn",
            subject=subjects.Host(host),
            summary=summary,
            remedy="Pass it on the command line.",
        )


def override_findings(
    host: str, overrides: Sequence[Override], in_force: Mapping[str, str], *, path: str
) -> Iterator[Finding]:
    by_source = defaultdict(list)
    for each in overrides:
        steers = each.name in (*STEERING, *OVERRULING) or disables_rdma({each.name: each.value})
        if in_force.get(each.name) != each.value and (steers or each.name in in_force):
            consequence = f" ({OVERRULING[each.name]})" if each.name in OVERRULING else ""
            by_source[each.source].append(f"{each.name}={each.value[:200]}{consequence}")
    for source, settings in by_source.items():
        summary = f"{source} overrides {path} with {'; '.join(dict.fromkeys(settings))}."
        remedy = "Remove it there: a job's environment and a user's own file beat the host's."
        yield Finding(
            check=SettingsCheck.OVERRIDE, status="warn", subject=subjects.Host(host), summary=summary, remedy=remedy
        )


def confirmation(
    host: str, plan: HostPlan, choice: NcclChoice | None, pending: bool, *, path: str, on_mismatch: Status = "fail"
) -> Finding:
    def finding(status: Status, summary: str, remedy: str | None = None) -> Finding:
        return Finding(
            check=SettingsCheck.NCCL_INTERFACE,
            status=status,
            subject=subjects.port_or_host(host, plan.interface),
            summary=summary,
            remedy=remedy,
        )

    if choice is None:
        why = "check mode wrote nothing" if pending else "no libnccl was found on the node"
        return finding("skipped", f"The interface is not confirmed by NCCL itself: {why}.")
    if choice.error:
        remedy = "See the warnings about overrides, and check that the library loads."
        return finding(on_mismatch, f"{choice.library} picked no interface: {choice.error}", remedy)
    if (choice.interface, choice.address) != (plan.interface, plan.address):
        summary = f"NCCL picks {choice.interface} ({choice.address}), not {plan.interface} ({plan.address})."
        return finding(on_mismatch, summary, f"Remove whatever overrides {path} on this node.")
    return finding("pass", f"{choice.library} picks {plan.interface} ({plan.address}).")


def means_the_same(name: str, theirs: str, ours: str, plan: HostPlan) -> bool:
    if name == "NCCL_SOCKET_IFNAME":
        addressed = {each["interface"] for each in plan.candidates if each["address"]}
        return {each for each in addressed if list_selects(theirs, each)} == {plan.interface}
    if name == "NCCL_IB_HCA":
        ports = (each["port"] for each in plan.rdma_candidates)
        return {each for each in ports if list_selects(theirs, *each.rsplit(":", 1))} == set(plan.hcas)
    return theirs == ours


def _instead_of(name: str) -> str:
    similar = difflib.get_close_matches(name.upper(), KNOWN_NAMES, n=1, cutoff=0.85)
    guess = f"Did you mean {similar[0]}?" if similar else "Remove it, unless a plugin or a newer NCCL reads it."
    return REPLACEMENTS.get(name, guess)
