# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _write_reports
short_description: Write files in the report directory on the controller
description:
  - An action that is internal to the roles. It may change in any release.
options:
  directory:
    description: The folder for the reports.
    type: path
    required: true
  files:
    description: Maps a relative path to text, to data for JSON, or to null for no file.
    type: dict
    required: true
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""
