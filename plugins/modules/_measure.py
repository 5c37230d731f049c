# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _measure
short_description: Run a verification or a tuning, and write its reports
description:
  - An action that is internal to the role C(fabric_verify). It may change in any release.
options:
  conductor:
    description: The host to which the task is delegated, or empty text for nobody.
    type: str
    required: true
  conductors:
    description: Every host that may conduct, in turn.
    type: list
    elements: str
    required: true
  lost:
    description: The earlier conductors, each with the finding against it.
    type: dict
    required: true
  directory:
    description: The folder for the reports.
    type: path
    required: true
  tune:
    description: The options of a tuning. Empty for a verification.
    type: dict
    required: true
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""
