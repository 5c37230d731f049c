#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Gather the GPUs, their nearest RDMA ports and the NCCL version
description:
  - Finds GPUs in sysfs, so a broken driver hides none, and adds what the driver says about them.
  - Supports NVIDIA's GPUs, through C(nvidia-smi), and AMD's Instinct GPUs.
  - A node without GPUs gives an empty list. A broken C(nvidia-smi) is reported and does not fail the task.
extends_documentation_fragment:
  - gpufabric.nccl._common
  - gpufabric.nccl._common.nccl_library
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""

EXAMPLES = r"""
- name: Gather the GPUs
  gpufabric.nccl.gpu_facts:

- name: Require a working driver
  ansible.builtin.assert:
    that: ansible_facts.gpufabric_gpu.nvidia_smi_error is none
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: always
  type: dict
  contains:
    gpufabric_gpu:
      description: The node's GPUs.
      type: dict
      contains:
        gpus:
          description: Every GPU, by PCI address.
          type: list
          elements: dict
          contains:
            pci:
              description: >-
                The GPU's PCI function. Holds C(address), C(path) from the host bridge down, C(vendor_id),
                C(device_id), C(numa_node), C(link_speed_gt_s), C(link_width), C(max_link_speed_gt_s),
                C(max_link_width), C(sriov_role) (V(pf), V(vf) or null) and a VF's C(physical_function).
              type: dict
            model:
              description: The GPU's model name, or null without a working driver.
              type: str
            uuid:
              description: The GPU's UUID, or null without a working driver.
              type: str
            driver_version:
              description: The driver version, or null without a working driver.
              type: str
            index:
              description: >-
                The GPU's number in HIP, or in CUDA with C(CUDA_DEVICE_ORDER=PCI_BUS_ID). It is null without a working
                driver.
              type: int
            nearest_rdma_ports:
              description: The RDMA ports that are nearest in the PCI tree, whatever their state.
              type: list
            nearest_rdma_distance:
              description: How near those ports are, as V(PIX), V(PXB), V(PHB), V(NODE) or V(SYS).
              type: str
        nvidia_smi_error:
          description: Why C(nvidia-smi), or AMD's driver, failed or left out a GPU. It is null if all went well.
          type: str
    gpufabric_nccl:
      description: >-
        The installed NCCL, as C(library), C(version), the C(error) if it could not be loaded, and the path of the
        libfabric C(ofi_plugin). Each is null when there is none.
      type: dict
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.gpu.discovery import read_gpus
from ..module_utils._host.rdma import read_rdma
from ..module_utils._probe.libnccl import LIBRARY_ARGUMENT, read_nccl


def main() -> None:
    module = AnsibleModule(argument_spec=LIBRARY_ARGUMENT, supports_check_mode=True)
    facts = {
        "gpufabric_gpu": asdict(read_gpus(read_rdma().ports)),
        "gpufabric_nccl": asdict(read_nccl(module.params["nccl_library"])),
    }
    module.exit_json(changed=False, ansible_facts=facts)


if __name__ == "__main__":
    main()
