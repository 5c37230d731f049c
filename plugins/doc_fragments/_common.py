# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
requirements:
  - Linux and Python 3.9 or later on the node
attributes:
  check_mode:
    description: Can run in check mode, where it changes nothing.
    support: full
"""

    PYROUTE2 = r"""
options:
  pyroute2_archive:
    description: Do not set this. The collection puts its copy of pyroute2 on the node and passes the path here.
    type: path
requirements:
  - pyroute2 >= 0.9.8, < 0.10 on the controller
"""

    NCCL_LIBRARY = r"""
options:
  nccl_library:
    description:
      - The path of C(libnccl.so.2), for a copy that is outside the system's library directories.
      - The library is loaded, so name only one that you trust.
    type: path
"""

    FILES = r"""
options:
  files:
    description: The files that should exist. Any other file that the role wrote earlier is put back as it was.
    type: list
    elements: dict
    default: []
    suboptions:
      path:
        description: Where the file goes.
        type: str
        required: true
      content:
        description: Its text.
        type: str
        required: true
      mode:
        description: Its permissions, in octal.
        type: str
        default: "0644"
      shared:
        description: Put the text in a marked block at the top, and keep the rest of the file.
        type: bool
        default: false
"""

    DIFF = r"""
options: {}
attributes:
  diff_mode:
    description: Shows what changes.
    support: full
"""
