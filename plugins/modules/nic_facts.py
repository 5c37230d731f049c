#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nic_facts
short_description: Gather network interfaces, routes and rules as NCCL sees them
description:
  - Reads links, addresses, routes and rules through netlink, and speeds and PCI details from sysfs.
  - A value that the kernel does not give is null.
extends_documentation_fragment:
  - gpufabric.nccl._common
  - gpufabric.nccl._common.pyroute2
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""

EXAMPLES = r"""
- name: Gather the NICs
  gpufabric.nccl.nic_facts:

- name: List the running interfaces
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpufabric_network.interfaces | selectattr('running') | map(attribute='name') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: always
  type: dict
  contains:
    gpufabric_network:
      description: The node's network.
      type: dict
      contains:
        interfaces:
          description: Every interface, in the kernel's order.
          type: list
          elements: dict
          contains:
            name:
              description: The interface's name.
              type: str
            index:
              description: The kernel's index.
              type: int
            running:
              description: Whether it is up and has a carrier.
              type: bool
            loopback:
              description: Whether it is the loopback device.
              type: bool
            kind:
              description: The kind of link, such as V(bond), V(bridge), V(vlan) or V(veth). Null for plain hardware.
              type: str
            mac:
              description: Its hardware address.
              type: str
            mtu:
              description: Its MTU in bytes.
              type: int
            speed_gbit_s:
              description: Its link speed.
              type: float
            master:
              description: The bond, bridge or other device that it is a port of.
              type: str
            members:
              description: The interfaces that are ports of this bond or bridge.
              type: list
            parent:
              description: The device under a VLAN, or a veth's other end if that is in the same namespace.
              type: str
            vlan_id:
              description: A VLAN's tag.
              type: int
            bond_mode:
              description: A bond's mode, such as V(802.3ad).
              type: str
            pci:
              description: >-
                Its PCI function, or null. Holds C(address), C(path) from the host bridge down, C(vendor_id),
                C(device_id), C(numa_node), C(link_speed_gt_s), C(link_width), C(max_link_speed_gt_s),
                C(max_link_width), C(sriov_role) (V(pf), V(vf) or null) and a VF's C(physical_function).
              type: dict
            addresses:
              description: >-
                Each address has C(address), C(prefix_length), C(family) (V(ipv4) or V(ipv6)) and C(label).
                They are in NCCL's order, and NCCL takes only the first of a family.
              type: list
        routes:
          description: >-
            The routes of every table but C(local). Each has C(destination), C(interfaces), C(gateways), C(source),
            C(metric), C(table) and C(type).
          type: list
          elements: dict
        rules:
          description: >-
            The policy rules. Each has C(priority), C(family), C(table), C(source), C(destination), the names of its
            other C(selectors), C(inverted) and C(suppress_prefix_length).
          type: list
          elements: dict
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.nics import read_network
from ..module_utils._system.netlink import ARCHIVE_ARGUMENT, open_netlink_from


def main() -> None:
    module = AnsibleModule(argument_spec=ARCHIVE_ARGUMENT, supports_check_mode=True)
    with open_netlink_from(module.params["pyroute2_archive"]) as netlink:
        network = read_network(netlink)
    module.exit_json(changed=False, ansible_facts={"gpufabric_network": asdict(network)})


if __name__ == "__main__":
    main()
