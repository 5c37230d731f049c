# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..module_utils._parsers.nccl_log import read_nccl_log
from ..module_utils._parsers.output import clean_lines
from ..plugin_utils._ansible.text_filters import parsed
from ..plugin_utils._diagnose.diagnosis import log_report

DOCUMENTATION = r"""
name: parse_nccl_log
short_description: Explain the NCCL log of one job
description:
  - Reads what NCCL prints with C(NCCL_DEBUG=INFO), and the errors of frameworks, launchers and the kernel.
  - Launcher prefixes, colour codes and other programs' lines do not change the result.
  - Text with no NCCL lines, and a start-up that never ends, give a failing finding.
  - Fails on more than 64 Mi characters. The playbook C(gpufabric.nccl.diagnose_nccl_log) reads larger logs.
options:
  _input:
    description: The job's output, from any number of hosts.
    type: str
    required: true
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""

EXAMPLES = r"""
- name: Require RDMA on every host
  ansible.builtin.assert:
    that:
      - log.verdict == 'pass'
      - log.hosts.values() | rejectattr('network', 'eq', 'IB') | list | length == 0
  vars:
    log: "{{ job.stdout | gpufabric.nccl.parse_nccl_log }}"
"""

RETURN = r"""
_value:
  description: What the log shows. A value that it does not show is null.
  type: dict
  contains:
    verdict:
      description: V(fail) if any finding fails, else V(pass).
      type: str
    hosts:
      description: Each host by the name that NCCL prints.
      type: dict
      contains:
        interface:
          description: The interface that NCCL uses for its bootstrap traffic.
          type: str
        address:
          description: The address of that interface.
          type: str
        socket_interfaces:
          description: The interfaces that the TCP transport offers for data.
          type: list
          elements: str
        network:
          description: The network as NCCL names it, such as V(IB) (for RoCE too), V(IBext) or V(Socket).
          type: str
        ports:
          description: The RDMA ports that NCCL found usable, such as V(mlx5_0:1).
          type: list
          elements: str
        gpudirect:
          description: Whether any network channel uses GPUDirect RDMA. It is false too if no adapter can.
          type: bool
        version:
          description: NCCL's version, such as V(2.26.2).
          type: str
        startup:
          description: >-
            How far NCCL's start-up got, which is V(complete), V(unfinished), or V(hidden) when the log leaves out the
            INIT subsystem.
          type: str
    findings:
      description:
        - The problems in the log, with the root cause first. Errors that follow from it are warnings, and say so.
        - Each has C(check), C(status), C(summary), C(remedy), the C(host) and C(device) to blame, and the C(hosts)
          involved.
      type: list
      elements: dict
"""


def parse_nccl_log(text: object) -> dict[str, Any]:
    report = log_report(parsed("parse_nccl_log", lambda text: read_nccl_log(clean_lines(text)), text))
    return {key: report[key] for key in ("verdict", "hosts", "findings")}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"parse_nccl_log": parse_nccl_log}
