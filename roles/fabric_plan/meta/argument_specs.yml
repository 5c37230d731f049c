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
        description: >-
          The socket interface that this host must use. The role still proves that it reaches the other hosts. If it is
          empty, the role chooses.
      fabric_plan_address_family:
        type: str
        choices: [auto, ipv4, ipv6]
        default: auto
        description: >-
          The address family of the socket network. With V(auto), IPv4 is chosen where both work equally well.
      fabric_plan_rdma_ports:
        type: list
        elements: str
        default: []
        description: >-
          The RDMA ports that this host must use, as V(mlx5_0:1), or V(mlx5_0) for all ports of a device. The host fails
          if one of them is missing or down. If the list is empty, the role chooses.
      fabric_plan_exclude_rdma_ports:
        type: list
        elements: str
        default: []
        description: RDMA ports that this host must not use, in the same form as O(fabric_plan_rdma_ports).
      fabric_plan_keep_earlier:
        type: bool
        default: true
        description: >-
          Keep the network and the rails that an earlier run configured. Turn it off for one run to choose afresh.
          A run on part of the cluster always keeps them.
      fabric_plan_allow_slower:
        type: bool
        default: false
        description: >-
          Allow the cluster to move to a slower network when the one that an earlier run configured no longer joins most
          hosts.
      fabric_plan_probe_timeout_seconds:
        type: float
        default: 5
        description: How long one probe waits for its answer.
      fabric_plan_listen_seconds:
        type: int
        description: >-
          How long the probe listener on a node stays alive if the run is killed. It must be longer than the role takes.
          The default is 180, plus 10 for each host.
