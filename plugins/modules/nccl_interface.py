#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nccl_interface
short_description: Find the interface and address by which this node routes to its peers
description:
  - Asks the kernel for its route to each peer. It sends nothing to them.
  - B(A route is not a proof.) The peer may be down, filtered or on another network with the same addresses.
    The role C(gpufabric.nccl.fabric_plan) proves the path.
  - Fails when a peer has no route, or when the peers are behind different interfaces.
options:
  peers:
    description:
      - Addresses or host names. The list may include this node.
      - When it holds only this node, the answer is the interface that has that address, not C(lo).
      - If this node's name resolves only to loopback, as on Debian, the answer is the default route's interface.
    type: list
    elements: str
    required: true
  family:
    description: Which address of a host name to use. The default is IPv4, if the name has one.
    type: str
    choices: [ipv4, ipv6]
extends_documentation_fragment:
  - gpufabric.nccl._common
  - gpufabric.nccl._common.pyroute2
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""

EXAMPLES = r"""
- name: Find the way to the other trainers
  gpufabric.nccl.nccl_interface:
    peers: [10.1.0.1, 10.1.0.2]
  register: way

- name: Train
  ansible.builtin.command: ./train
  environment:
    NCCL_SOCKET_IFNAME: "={{ way.interface }}"
    GLOO_SOCKET_IFNAME: "{{ way.interface }}"
"""

RETURN = r"""
interface:
  description: The interface that leads to the peers.
  returned: success
  type: str
  sample: bond0
address:
  description: The address that this node uses toward them.
  returned: success
  type: str
  sample: 10.1.0.7
family:
  description: The family of that address, which is V(ipv4) or V(ipv6).
  returned: success
  type: str
routes:
  description: For each C(peer), its C(peer_address), the C(interface), the C(address), and whether it is C(local).
  returned: success
  type: list
  elements: dict
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.nics import read_network
from ..module_utils._host.peer_routes import common_route, nccl_would_differ, route_to_peer
from ..module_utils._system.netlink import ARCHIVE_ARGUMENT, open_netlink_from
from ..module_utils._system.state import failing_clearly

ARGUMENT_SPEC = {
    "peers": {"type": "list", "elements": "str", "required": True},
    "family": {"type": "str", "choices": ["ipv4", "ipv6"]},
    **ARCHIVE_ARGUMENT,
}


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENT_SPEC, supports_check_mode=True)
    with failing_clearly(module), open_netlink_from(module.params["pyroute2_archive"]) as netlink:
        network = read_network(netlink)
        routes = [route_to_peer(netlink, network, peer, module.params["family"]) for peer in module.params["peers"]]
        route = common_route(routes, network)
    if difference := nccl_would_differ(route, network):
        module.warn(difference)
    module.exit_json(
        changed=False,
        interface=route.interface,
        address=route.address,
        family=route.family,
        routes=[asdict(each) for each in routes],
    )


if __name__ == "__main__":
    main()
