# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _start_verify
short_description: Replace the last run's reports, and check the baseline
description:
  - An action that is internal to the role C(fabric_verify). It may change in any release.
options:
  directory:
    description: The folder for the reports.
    type: path
    required: true
  baseline:
    description: The path of an earlier verify.json, or null.
    type: raw
    required: true
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""
