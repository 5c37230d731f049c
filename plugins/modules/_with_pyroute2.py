# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _with_pyroute2
short_description: Send pyroute2 along with a module
description:
  - An action that is internal to the modules that read netlink, and no task of its own. It may change in any release.
options: {}
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""
