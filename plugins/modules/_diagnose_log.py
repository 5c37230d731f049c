# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _diagnose_log
short_description: Read NCCL logs on the controller
description:
  - An action that is internal to the playbook C(diagnose_nccl_log). It may change in any release.
options:
  path:
    description: A log, or a folder of logs.
    type: path
    required: true
  report_directory:
    description: The folder that the summary points to.
    type: path
    required: true
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""
