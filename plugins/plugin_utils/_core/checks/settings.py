"""Checks of nccl.conf, of what overrides it, and of the files made from it."""

from __future__ import annotations

from ..evidence import CORRECTED, READ
from .check import About, Check


class SettingsCheck(Check):
    """NCCL's settings"""

    NCCL_SETTINGS = (
        "nccl_settings",
        About(
            means="`nccl.conf` differs from the network plan. This is a failure only on a host that was provisioned",
            remedy="Provision the host",
            fault_kind="configuration",
            layer="nccl",
            evidence=READ,
        ),
    )
    JOB_SETTINGS = (
        "job_settings",
        About(
            means="In a Slurm job or a pod, the job's own settings lead NCCL away from the proven network",
            remedy="Give the job the settings in `nccl.env`, from the report folder",
            fault_kind="configuration",
            layer="nccl",
            evidence=CORRECTED,
        ),
    )
    NCCL_INTERFACE = (
        "nccl_interface",
        About(
            means="The node's own libnccl picked a different interface from the planned one",
            remedy="Remove the setting that overrides `nccl.conf`",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    OVERRIDE = (
        "override",
        About(
            means="A setting overrides the planned one in `nccl.conf`",
            remedy="Remove the setting from the place that the finding names",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    VENDOR_REPLACED = (
        "vendor_replaced",
        About(
            means="A planned setting replaces one that was already in `nccl.conf`",
            remedy="To keep the earlier choice, name it in the `fabric_plan_*` variables",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    IGNORED_LINE = (
        "ignored_line",
        About(
            means="NCCL ignores a line of `nccl.conf`",
            remedy="Correct the line, or move the setting to `nccl_config_settings`",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    MISREAD_LINE = (
        "misread_line",
        About(
            means="NCCL takes quotes, spaces or a comment in `nccl.conf` as part of a value",
            remedy="Correct the line",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    UNKNOWN_SETTING = (
        "unknown_setting",
        About(
            means="A setting has a name that NCCL does not know",
            remedy="Correct the name, or remove the setting",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    HOST_PATH = (
        "host_path",
        About(
            means="A setting names a path on the host, which a container does not see",
            remedy="Mount that path in the container at the same place",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    CONTAINER_VALUE = (
        "container_value",
        About(
            means=(
                "A setting was left out of a container's environment file, for example because it looks like a secret"
            ),
            remedy="Pass the setting to the job yourself",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    MANAGED_FILE = (
        "managed_file",
        About(
            means=(
                "A file that provisioning manages was a symbolic link, was edited by hand, or is not readable by "
                "every user"
            ),
            remedy="Follow the finding's remedy",
            fault_kind="configuration",
        ),
    )
