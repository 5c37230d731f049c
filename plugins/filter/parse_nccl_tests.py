# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ..module_utils._parsers import nccl_tests as _nccl_tests
from ..plugin_utils._ansible.text_filters import parsed

DOCUMENTATION = r"""
name: parse_nccl_tests
short_description: Read the output of nccl-tests
description:
  - Reads the tables of C(all_reduce_perf) and the other nccl-tests binaries, in old and new layouts.
  - Launcher prefixes, colour codes and NCCL's log lines do not change the result.
  - It judges nothing. Trust a run only if it is C(complete), is not C(failed) and has the ranks and hosts that you
    expect. A binary built without MPI gives one run for each process.
  - Fails when the text has neither a table nor a failure, or is longer than 64 Mi characters.
options:
  _input:
    description: The output of nccl-tests. It may hold several runs.
    type: str
    required: true
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""

EXAMPLES = r"""
- name: Require 300 GB/s at the largest size, on 16 ranks
  ansible.builtin.assert:
    that:
      - runs | length == 1
      - runs[0].complete and not runs[0].failed
      - runs[0].ranks == 16
      - runs[0].rows[-1].busbw_gbyte_s >= 300
  vars:
    runs: "{{ all_reduce.stdout | gpufabric.nccl.parse_nccl_tests }}"
"""

RETURN = r"""
_value:
  description: The runs, in order.
  type: list
  elements: dict
  contains:
    ranks:
      description: The number of distinct ranks in the device table, or 0 without one.
      type: int
    hosts:
      description: The hosts in the device table.
      type: list
      elements: str
    devices:
      description: Each rank's C(rank), C(host), C(pid), C(device), C(bus_id) and C(name), as printed.
      type: list
      elements: dict
    rows:
      description:
        - Each row's C(size_bytes); C(time_us), C(algbw_gbyte_s) and C(busbw_gbyte_s), all out of place;
          and C(in_place_busbw_gbyte_s).
        - C(wrong) counts the wrong values, in place and out of place. It is null when the run did not count them.
      type: list
      elements: dict
    collective:
      description: The collective, such as V(all_reduce). It is null for builds that do not print it.
      type: str
    average_busbw_gbyte_s:
      description: The footer's mean over all sizes, or null. Small sizes pull it far below the peak.
      type: float
    complete:
      description: Whether the run has its footer and at least one row, and no row is broken.
      type: bool
    failed:
      description: Whether the run reported a failure or wrong values.
      type: bool
    error:
      description: The first failure, or null.
      type: str
"""


def parse_nccl_tests(text: object) -> list[dict[str, Any]]:
    return [asdict(run) for run in parsed("parse_nccl_tests", _nccl_tests.parse_nccl_tests, text)]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"parse_nccl_tests": parse_nccl_tests}
