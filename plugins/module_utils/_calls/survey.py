"""Read what planning decides on, and start the probe listener."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._host.gpu.busy import why_busy
from .._host.gpu.devices import find_gpus
from .._host.nccl_conf import read_settings_file
from .._host.pcie_survey import survey_pcie
from .._model.gpu_vendors import vendor_of
from .._probe.libnccl import expanded
from .._probe.survey import take_survey
from .._system.state import NodeError


def answer(*, listen_seconds: int, nccl_library: str | None, ask_busy: bool, ask_pcie: bool) -> dict[str, Any]:
    """Survey the node, and start a listener that lives for at most `listen_seconds`.

    `ask_pcie` reads the IOMMU and ACS too, which saves the role gpu_pcie a call.
    """
    nccl_conf = _read_nccl_conf()
    is_busy = bool(ask_busy and why_busy())
    pcie = _read_pcie() if ask_pcie else None
    # This comes last, so that the listener's time starts late.
    survey = take_survey(nccl_library=expanded(nccl_library), listen_seconds=listen_seconds)
    return {"survey": survey, "nccl_conf": nccl_conf, "is_busy": is_busy, "pcie": pcie}


def _read_pcie() -> dict[str, Any] | None:
    """If this fails, the role reads for itself, and its task fails with the cause."""
    try:
        return asdict(survey_pcie(ask_loader=False))
    except (NodeError, OSError):
        return None


def _read_nccl_conf() -> dict[str, Any]:
    """Return nccl.conf's path and settings, or the error. An unreadable file stops only the role that writes it."""
    path = vendor_of(find_gpus()).settings_file
    try:
        return {"path": path, "settings": asdict(read_settings_file(Path(path)))}
    except (NodeError, OSError) as error:
        return {"error": str(error)}
