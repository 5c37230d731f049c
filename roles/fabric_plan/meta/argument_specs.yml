---
argument_specs:
  main:
    short_description: Prove which network connects the nodes, and choose NCCL's interface and RDMA ports
    description:
      - Reads each node's NICs, RDMA ports and GPUs, and probes the paths between the nodes over TCP. It changes nothing.
      - >-
        Leaves each host's answer in C(fabric_plan_result), which has C(ready), C(interface), C(address), C(family),
        C(transport) and C(hcas), and writes C(provision.json).
      - Needs root, and the C(linear) strategy.
    author: The gpufabric.nccl maintainers
    options:
      fabric_plan_interface:
        type: str
        default: ""
        description: The socket interface that this host must use. It is still proven. Empty lets the role choose.
      fabric_plan_address_family:
        type: str
        choices: [auto, ipv4, ipv6]
        default: auto
        description: The address family of the socket network. With V(auto), IPv4 wins a tie.
      fabric_plan_rdma_ports:
        type: list
        elements: str
        default: []
        description: >-
          The RDMA ports that this host must use, as V(mlx5_0:1), or V(mlx5_0) for all ports of a device.
          One that is missing or dead fails the host. Empty lets the role choose.
      fabric_plan_exclude_rdma_ports:
        type: list
        elements: str
        default: []
        description: RDMA ports that this host must not use, in the same form.
      fabric_plan_keep_earlier:
        type: bool
        default: true
        description: >-
          Keep the network and the rails that an earlier run configured. Turn it off for one run to choose afresh.
          A run on part of the cluster always keeps them.
      fabric_plan_allow_slower:
        type: bool
        default: false
        description: Consent to move to a slower network when the earlier one no longer joins most hosts.
      fabric_plan_probe_timeout_seconds:
        type: float
        default: 5
        description: How long one probe waits for its answer.
      fabric_plan_listen_seconds:
        type: int
        description: >-
          How long a node's probe listener lives if the run is killed. It must outlast the role.
          The default is 180, plus 10 for each host.
