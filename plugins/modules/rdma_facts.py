#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_facts
short_description: Gather InfiniBand, RoCE and EFA ports
description:
  - Reads sysfs, and opens each verbs device once to see that it can be opened. It sends no traffic.
  - A node without RDMA hardware gives empty lists. A value that cannot be read is null.
  - Run it as root, or NVSwitch management ports cannot be told from others.
extends_documentation_fragment:
  - gpufabric.nccl._common
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""

EXAMPLES = r"""
- name: Gather the RDMA ports
  gpufabric.nccl.rdma_facts:

- name: List the ports that are not active
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpufabric_rdma.ports | rejectattr('state', 'eq', 'ACTIVE') | map(attribute='name') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: always
  type: dict
  contains:
    gpufabric_rdma:
      description: The node's RDMA hardware.
      type: dict
      contains:
        ports:
          description: Every port of every RDMA device.
          type: list
          elements: dict
          contains:
            name:
              description: The device and port as NCCL_IB_HCA spells them, such as V(mlx5_0:1).
              type: str
            device:
              description: The verbs device.
              type: str
            port:
              description: The port number.
              type: int
            state:
              description: The port's logical state, such as V(ACTIVE), V(DOWN), V(INIT) or V(ARMED).
              type: str
            physical_state:
              description: The port's physical state, such as V(LinkUp), V(Polling) or V(Disabled).
              type: str
            link_layer:
              description: The link layer, which is V(InfiniBand), V(Ethernet) for RoCE, or V(Unknown) for EFA.
              type: str
            rate_gbit_s:
              description: The current rate. A port that is down still shows one.
              type: float
            subnet_prefix:
              description: The InfiniBand subnet prefix.
              type: str
            gids:
              description: The GIDs in use, each with C(index), C(gid), C(type) and C(netdev).
              type: list
            netdev:
              description: The port's network interface.
              type: str
            firmware:
              description: The firmware version.
              type: str
            pci:
              description: >-
                Its PCI function, or null. Holds C(address), C(path) from the host bridge down, C(vendor_id),
                C(device_id), C(numa_node), C(link_speed_gt_s), C(link_width), C(max_link_speed_gt_s),
                C(max_link_width), C(sriov_role) (V(pf), V(vf) or null), a VF's C(physical_function) and
                C(max_path_gbit_s), what the narrowest link between it and the CPU can carry.
              type: dict
            nvswitch_management:
              description: Whether the port only manages NVSwitches and carries no traffic between nodes.
              type: bool
            open_error:
              description: Why the port's verbs device cannot be opened, or null if it can.
              type: str
            management_only:
              description: Whether it is a sub-device for managing the subnet, such as ConnectX-8's V(smi0).
              type: bool
            subnet_manager_lid:
              description: The LID of its InfiniBand subnet's manager, or null.
              type: int
            adapter_guid:
              description: The system image GUID, which the ports of one adapter share, or null.
              type: str
        adapters_without_driver:
          description: InfiniBand and EFA adapters on the PCI bus that have no RDMA device, in the form of C(pci).
          type: list
          elements: dict
        verbs_loaded:
          description: Whether the kernel offers any verbs device to programs.
          type: bool
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.rdma import read_rdma


def main() -> None:
    module = AnsibleModule(argument_spec={}, supports_check_mode=True)
    module.exit_json(changed=False, ansible_facts={"gpufabric_rdma": asdict(read_rdma())})


if __name__ == "__main__":
    main()
