# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ..module_utils._parsers import nvbandwidth as _nvbandwidth
from ..plugin_utils._ansible.text_filters import parsed

DOCUMENTATION = r"""
name: parse_nvbandwidth
short_description: Read the output of nvbandwidth
description:
  - Reads the text form and the C(--json) form.
  - It judges nothing. Text that is cut off between two tests looks whole, so check for the tests that you asked for.
  - Fails when the text has neither a test nor an error, when JSON is cut off, or on over 64 Mi characters.
options:
  _input:
    description: The output of nvbandwidth.
    type: str
    required: true
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""

EXAMPLES = r"""
- name: Require 45 GB/s from the host to every GPU
  ansible.builtin.assert:
    that:
      - copies.status == 'Passed'
      - copies.matrix[0] | min >= 45
  vars:
    copies: "{{ (nvbandwidth.stdout | gpufabric.nccl.parse_nvbandwidth).tests.host_to_device_memcpy_ce }}"
"""

RETURN = r"""
_value:
  description: What the run printed.
  type: dict
  contains:
    version:
      description: The tool's version, such as V(v0.8), or null.
      type: str
    devices:
      description: Each GPU's C(index) in the matrices, its C(name), and its C(bus_id), such as V(0000:18:00), or null.
      type: list
      elements: dict
    error:
      description: The tool's first error or a note that a test is cut off. It is null if there is neither.
      type: str
    tests:
      description: Each test by its name. Recent releases name waived tests only in JSON.
      type: dict
      contains:
        status:
          description: >-
            The test's status, which is V(Passed), V(Waived), V(Running) if the output is cut off, or an error.
            V(Passed) means only that the test ran.
          type: str
        matrix:
          description:
            - Rows of numbers, in GB/s, or in ns for latency. The diagonal and pairs without peer access are null.
            - A bidirectional test between GPUs stacks three matrices, one for each way and then the total.
          type: list
          elements: list
        description:
          description: The tool's words for the rows, the columns and the unit, or null.
          type: str
"""


def parse_nvbandwidth(text: object) -> dict[str, Any]:
    return asdict(parsed("parse_nvbandwidth", _nvbandwidth.parse_nvbandwidth, text))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"parse_nvbandwidth": parse_nvbandwidth}
