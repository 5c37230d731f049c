"""Why the probe cannot measure on a host, and how to fix that."""

from __future__ import annotations

from typing import NamedTuple

from .....module_utils._model.compute import BLAS
from .....module_utils._model.probe import PROBE
from ...fleet import Host


class Reason(NamedTuple):
    summary: str
    remedy: str


def why_missing(host: Host, tool: str) -> Reason:
    """Return why a host lacks `tool`, which is the probe or one of its libraries."""
    facts, vendor = host.probe, host.gpu.vendor
    in_container = bool(host.options.command_prefix or host.options.container_image)
    if facts.error:
        place = (
            "The image needs python3, 3.9 or later." if in_container else "The job's user must be able to run Python."
        )
        return Reason(f"The built-in probe does not start: {facts.error.rstrip('.')}.", place)
    if tool == PROBE:
        remedy = "Start the container with the host's GPUs." if in_container else "Install the whole GPU driver."
        return Reason(f"The GPU driver's {vendor.runtime} library does not load: {facts.driver_error}.", remedy)
    return _no_blas(host) if tool == BLAS else _no_library(host)


def _no_blas(host: Host) -> Reason:
    facts = host.probe
    example = f", such as {facts.others[0].environment}" if facts.others else ""
    return Reason(
        f"{facts.blas.error}.",
        f"Name the environment that jobs use in fabric_verify_python_environment{example}, and their user in "
        f"fabric_verify_user. Or install {host.gpu.vendor.blas} on the node.",
    )


def _no_library(host: Host) -> Reason:
    facts, vendor = host.probe, host.gpu.vendor
    naming = "Name the environment that jobs use in fabric_verify_python_environment"
    if facts.others:
        naming += f", such as {facts.others[0].environment}"
    if facts.unsafe_path:
        return Reason(
            f"{facts.library} is not loaded as root, because another user can write to {facts.unsafe_path}.",
            "Name the user whose jobs load it in fabric_verify_user.",
        )
    if facts.library_error:
        return Reason(f"{vendor.library} cannot be used: {facts.library_error}.", f"{naming}.")
    return Reason(
        f"{vendor.library_file} was not found.",
        f"{naming}, or their image in fabric_verify_container_image. Or install {vendor.library} on the node.",
    )
