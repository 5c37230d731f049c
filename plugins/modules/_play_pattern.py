# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _play_pattern
short_description: Give the play's own pattern of hosts
description:
  - An action that is internal to the role C(fabric_plan). It may change in any release.
options: {}
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""
