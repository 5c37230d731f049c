# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ..module_utils._parsers import perftest as _perftest
from ..plugin_utils._ansible.text_filters import parsed

DOCUMENTATION = r"""
name: parse_perftest
short_description: Read the table of ib_write_bw, ib_write_lat or another perftest tool
description:
  - Converts bandwidth to Gb/s, whichever unit the table has.
  - It judges nothing. perftest can print a row and then fail, so look at its exit status too.
  - Fails on perftest's JSON, which records no unit, on text without a row, and on more than 64 Mi characters.
options:
  _input:
    description: The output of the perftest tool.
    type: str
    required: true
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""

EXAMPLES = r"""
- name: Require 360 Gb/s at the largest size
  ansible.builtin.assert:
    that: (write_bw.stdout | gpufabric.nccl.parse_perftest).rows[-1].average_gbit_s >= 360
"""

RETURN = r"""
_value:
  description: The table.
  type: dict
  contains:
    rows:
      description:
        - Each row has C(size_bytes) and C(iterations).
        - A bandwidth row has C(average_gbit_s) and C(peak_gbit_s), and a latency row C(average_us) and C(p99_us).
        - What the table does not hold is null, such as the peak and the percentile of a run with a set duration.
      type: list
      elements: dict
"""


def parse_perftest(text: object) -> dict[str, Any]:
    return asdict(parsed("parse_perftest", _perftest.parse_perftest, text))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"parse_perftest": parse_perftest}
