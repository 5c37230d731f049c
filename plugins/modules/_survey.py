#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _survey
short_description: Read what planning decides on, and start the probe listener
description:
  - Internal to the role C(fabric_plan). It may change in any release.
options:
  listen_seconds:
    description: How long the listener lives if nothing ends it.
    type: int
    required: true
  ask_busy:
    description: Whether to find out if a job is using the GPUs.
    type: bool
    default: false
  ask_pcie:
    description: Whether to read the IOMMU and ACS too, which saves the role C(gpu_pcie) a call.
    type: bool
    default: false
extends_documentation_fragment:
  - gpufabric.nccl._common
  - gpufabric.nccl._common.nccl_library
  - gpufabric.nccl._common.pyroute2
version_added: 0.3.0
author: The gpufabric.nccl maintainers
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.gpu.busy import why_busy
from ..module_utils._host.gpu.discovery import find_gpus
from ..module_utils._host.nccl_conf import read_settings_file
from ..module_utils._host.pcie_survey import survey_pcie
from ..module_utils._model.gpu_vendors import vendor_of
from ..module_utils._probe.libnccl import LIBRARY_ARGUMENT
from ..module_utils._probe.survey import take_survey
from ..module_utils._system.netlink import ARCHIVE_ARGUMENT
from ..module_utils._system.state import NodeError, failing_clearly

ARGUMENT_SPEC = {
    "listen_seconds": {"type": "int", "required": True},
    "ask_busy": {"type": "bool", "default": False},
    "ask_pcie": {"type": "bool", "default": False},
    **LIBRARY_ARGUMENT,
    **ARCHIVE_ARGUMENT,
}


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENT_SPEC, supports_check_mode=True)
    given = module.params
    with failing_clearly(module):
        nccl_conf = _read_nccl_conf()
        is_busy = bool(given["ask_busy"] and why_busy())
        pcie = _read_pcie() if given["ask_pcie"] else None
        # This comes last, so that the listener's time starts late.
        survey = take_survey(
            pyroute2_archive=given["pyroute2_archive"],
            nccl_library=given["nccl_library"],
            listen_seconds=given["listen_seconds"],
        )
    module.exit_json(changed=False, survey=survey, nccl_conf=nccl_conf, is_busy=is_busy, pcie=pcie)


def _read_pcie() -> dict[str, Any] | None:
    """Return the IOMMU and ACS, or None on an error. The role then reads them itself, and fails with the cause."""
    try:
        return asdict(survey_pcie(ask_loader=False))
    except (NodeError, OSError):
        return None


def _read_nccl_conf() -> dict[str, Any]:
    """Return nccl.conf's path and settings, or the error.

    An unreadable file stops only the role that would write it.
    """
    path = vendor_of(find_gpus()).settings_file
    try:
        return {"path": path, "settings": asdict(read_settings_file(Path(path)))}
    except (NodeError, OSError) as error:
        return {"error": str(error)}


if __name__ == "__main__":
    main()
