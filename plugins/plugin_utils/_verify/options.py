"""The variables of the role fabric_verify, checked. A field is its variable's name without the prefix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from .._core.inputs import InputError, role_inputs, user_path
from .._core.vocabulary import Layer, Transport
from .option_readers import READERS
from .profiles import PROFILES, Profile, ProfileName

PREFIX = "fabric_verify_"

Runner = Literal["auto", "tools", "builtin"]
TORCH_EXAMPLE = "torch_all_reduce"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The checked variables of fabric_verify. The role's argument_specs.yml has each one's meaning and default."""

    profile: ProfileName
    layers: list[Layer]
    fail: bool
    allow_busy: bool
    all_pairs: bool
    partners: str | None
    shared_fabric: bool | None
    seconds: int
    soak_seconds: int | None
    timeout_seconds: float
    wait_seconds: int
    keep_output: bool
    user: str | None
    tool_paths: list[str]
    tool_archive: str | None
    command_prefix: list[str]
    runner: Runner
    python_environment: str | None
    container_image: str | None
    container_runtime: str | None
    install_tools: bool
    baseline: str | None
    baseline_drop_percent: float
    gpu_count: int | None
    rail_count: int | None
    nvlink_count: int | None
    transport: Transport | None
    rate_gbit_s: float | None
    oversubscription: float | None
    mtu: int | None
    driver_version: str | None
    firmware_version: str | None
    kernel_version: str | None
    cuda_version: str | None
    nccl_version: str | None
    shm_min_gbyte: float
    write_min_gbit_s: float | None
    tcp_min_gbit_s: float | None
    latency_max_us: float | None
    gpudirect_min_gbit_s: float | None
    host_copy_min_gbyte_s: float | None
    peer_copy_min_gbyte_s: float | None
    nccl_node_min_gbyte_s: dict[str, float]
    nccl_min_gbyte_s: dict[str, float]
    nccl_collectives: list[str]
    nccl_first_bytes: int | None
    nccl_last_bytes: int | None
    nccl_timeout_seconds: float | None
    launcher: Literal["auto", "mpirun", "srun"]
    launcher_arguments: list[str]
    ssh_arguments: list[str]
    job_environment: dict[str, str] = field(repr=False)
    workload_command: str | None
    workload_pattern: str | None
    workload_min: float | None
    workload_max: float | None
    workload_unit: str | None
    workload_on: Literal["every_host", "first_host"]
    workload_timeout_seconds: float

    @property
    def scope(self) -> Profile:
        return PROFILES[self.profile]

    @property
    def puts_load(self) -> bool:
        return self.layers != ["platform"]


VARIABLES = [PREFIX + each.name for each in fields(Options)]


def verify_options(given: Mapping[str, Any], *, host_count: int = 0) -> Options:
    """Check the variables, and fill in the profile's defaults. Null or empty text leaves the default."""
    values = role_inputs("fabric_verify", given)
    profile = READERS["profile"](f"{PREFIX}profile", values["profile"])
    for name, default in PROFILES[profile].defaults.items():
        if values[name] in (None, ""):
            values[name] = default
    for name, read in READERS.items():
        value = None if values[name] == "" else values[name]
        values[name] = read(PREFIX + name, value)
    values["wait_seconds"] = values["wait_seconds"] or 120 + 5 * host_count
    options = Options(**values)
    _check_together(options)
    return options


def require_direction(options: Options, who: str) -> None:
    if options.workload_command not in (None, TORCH_EXAMPLE) and not (options.workload_min or options.workload_max):
        raise InputError(f"{who} needs to know which way the workload is better. Set {PREFIX}workload_min or _max.")


def _check_together(options: Options) -> None:
    if options.timeout_seconds <= options.seconds:
        raise InputError(f"{PREFIX}timeout_seconds must be longer than {PREFIX}seconds, which one test takes.")
    if options.baseline_drop_percent >= 100:
        raise InputError(f"{PREFIX}baseline_drop_percent must be under 100.")
    if options.nccl_first_bytes and options.nccl_last_bytes and options.nccl_first_bytes > options.nccl_last_bytes:
        raise InputError(f"{PREFIX}nccl_first_bytes is larger than {PREFIX}nccl_last_bytes.")
    if options.tool_archive and not user_path(options.tool_archive).is_file():
        archive = user_path(options.tool_archive)
        raise InputError(f"{PREFIX}tool_archive names {archive}, which is not a file on the controller.")
    _check_container(options)
    _check_workload(options)


def _check_container(options: Options) -> None:
    if options.container_image and not options.container_runtime:
        raise InputError(
            f"{PREFIX}container_image needs {PREFIX}container_runtime: docker, podman, apptainer or enroot."
        )
    if options.container_runtime and not options.container_image:
        raise InputError(f"{PREFIX}container_runtime needs {PREFIX}container_image.")
    if options.container_image and options.command_prefix:
        raise InputError(f"Give {PREFIX}container_image or {PREFIX}command_prefix, not both.")


def _check_workload(options: Options) -> None:
    if options.workload_command not in (None, TORCH_EXAMPLE) and not options.workload_pattern:
        raise InputError(f"{PREFIX}workload_command needs {PREFIX}workload_pattern, which finds its figure.")
    if options.baseline and "workload" in options.layers:
        require_direction(options, "A baseline")
    if options.workload_min and options.workload_max:
        raise InputError(f"Give {PREFIX}workload_min or {PREFIX}workload_max, whichever is the worse side.")
