"""Checks of the socket network and the rails, as planning finds them."""

from __future__ import annotations

from ..evidence import JOB, READ
from .check import About, Check


class NetworkCheck(Check):
    """The network plan"""

    SOCKET_REACHABILITY = (
        "socket_reachability",
        About(
            means="Hosts cannot open TCP connections to each other's ephemeral ports, which NCCL needs",
            remedy="Check the cable and VLAN. Allow the cluster's addresses in the firewall",
            fault_kind="configuration",
        ),
    )
    SOCKET_NETWORK = (
        "socket_network",
        About(
            means="The host is not on the network that was chosen for the cluster",
            remedy="Check the host's link, address and routes",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    SOCKET_ADDRESS = (
        "socket_address",
        About(
            means=(
                "Peers reach the host at an address that NCCL cannot select, because NCCL takes an interface's first "
                "address"
            ),
            remedy="Move the address to an interface of its own, or make it the first one",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    SOCKET_ROUTE = (
        "socket_route",
        About(
            means="The route to a peer leaves by a different interface from the chosen one",
            remedy="Give each NIC its own subnet",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    SOCKET_SPEED = (
        "socket_speed",
        About(
            means="The chosen interface has a lower link speed than on the other hosts",
            remedy="Check the cable and the switch port",
            fault_kind="hardware",
            evidence=READ,
        ),
    )
    SOCKET_MTU = (
        "socket_mtu",
        About(
            means="The chosen interface has a different MTU from the other hosts",
            remedy="Use one MTU on the network",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    SOCKET_OVERLAY = (
        "socket_overlay",
        About(
            means="The chosen network is a tunnel",
            remedy="Give the hosts a network that is not tunnelled",
            fault_kind="configuration",
        ),
    )
    SOCKET_WIRELESS = (
        "socket_wireless",
        About(
            means="The chosen network is Wi-Fi",
            remedy="Join the hosts by cable",
            fault_kind="configuration",
        ),
    )
    FASTER_NETWORK = (
        "faster_network",
        About(
            means="A faster network exists, but it misses some hosts or an earlier run chose another",
            remedy="Fix that network, then run once with `fabric_plan_keep_earlier: false`",
            fault_kind="configuration",
        ),
    )
    IDLE_NETWORKS = (
        "idle_networks",
        About(
            means="NCCL's data goes over one NIC while others that are as fast stay idle",
            remedy="Give jobs the interfaces that the finding names",
            fault_kind="configuration",
        ),
    )
    NETWORK_MOVE = (
        "network_move",
        About(
            means="The cluster moves, or would have to move, from the network that an earlier run configured",
            remedy="Fix the earlier network, or [allow the move](network-choice.md)",
            fault_kind="configuration",
        ),
    )
    SEVERAL_CLUSTERS = (
        "several_clusters",
        About(
            means="The inventory holds hosts that cannot share a job",
            remedy="Set `gpufabric_cluster` as the finding proposes",
            fault_kind=None,
        ),
    )
    RDMA_PORT = (
        "rdma_port",
        About(
            means="An RDMA port that NCCL should use is down, or has no subnet manager",
            remedy="Check the cable and switches",
            fault_kind="hardware",
            layer="fabric",
            evidence=READ,
        ),
    )
    RDMA_PATH = (
        "rdma_path",
        About(
            means="Two RDMA ports that each work cannot reach each other",
            remedy="Check the switches and routes",
            fault_kind="hardware",
            layer="fabric",
        ),
    )
    RDMA_PORT_COUNT = (
        "rdma_port_count",
        About(
            means="The host has fewer or more rails than the other hosts, or than you declared",
            remedy="Check the host's adapters and their driver",
            fault_kind="hardware",
            layer="fabric",
            evidence=READ,
        ),
    )
    RDMA_PORT_RATE = (
        "rdma_port_rate",
        About(
            means="An RDMA port has a lower link rate than comparable ports, or than you declared",
            remedy="Check the cable and switch port",
            fault_kind="hardware",
            layer="fabric",
            evidence=READ,
        ),
    )
    RDMA_MTU = (
        "rdma_mtu",
        About(
            means="A rail's MTU differs from that of the other rails, or from the one that you declared",
            remedy="Use one MTU on all rails",
            fault_kind="configuration",
            layer="fabric",
            evidence=READ,
        ),
    )
    TRANSPORT = (
        "transport",
        About(
            means="The host's transport differs from `fabric_verify_transport`",
            remedy="Read in the report why each RDMA port was not chosen",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    RDMA_PORT_DROPPED = (
        "rdma_port_dropped",
        About(
            means="An RDMA port looks like a rail, but is not used",
            remedy="Fix the port, or list it in `fabric_plan_rdma_ports` or `fabric_plan_exclude_rdma_ports`",
            fault_kind="hardware",
            layer="fabric",
        ),
    )
    RDMA_UNUSED = (
        "rdma_unused",
        About(
            means="A host with active RDMA ports will use TCP",
            remedy="Read in the report why each RDMA port was not chosen",
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    RDMA_ACCESS = (
        "rdma_access",
        About(
            means="The user or the job may not open an RDMA port. This is a failure if NCCL would lose a rail by it",
            remedy="Request the RDMA device for the job or the pod",
            fault_kind="configuration",
            layer="fabric",
            evidence=JOB,
        ),
    )
    RDMA_UNPROVEN = (
        "rdma_unproven",
        About(
            means="TCP probes could not prove the RoCE ports, as behind a firewall, so NCCL is left to choose them",
            remedy="Run a verification, or list the ports in `fabric_plan_rdma_ports`",
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    RAIL_ORDER = (
        "rail_order",
        About(
            means=(
                "A host's rail subnets are in a different order from the other hosts', and NCCL pairs rails by position"
            ),
            remedy="Put the host's ports in the order that the finding gives",
            fault_kind="configuration",
            layer="fabric",
            evidence=READ,
        ),
    )
    PARTITION_KEY = (
        "partition_key",
        About(
            means="The InfiniBand partition key that NCCL would use does not reach the other hosts",
            remedy="Set `NCCL_IB_PKEY` as the finding says",
            fault_kind="configuration",
            layer="fabric",
            evidence=READ,
        ),
    )
    OTHER_LINK_DOWN = (
        "other_link_down",
        About(
            means="A storage or management link is down on this host, and up on comparable hosts",
            remedy="Check the cable and the switch port",
            fault_kind="hardware",
        ),
    )
    RDMA_EXTRA_RAILS = (
        "rdma_extra_rails",
        About(
            means="The host has more rails than GPUs, so some may be storage ports",
            remedy=(
                "List the storage ports in `fabric_plan_exclude_rdma_ports`, or the rails in `fabric_plan_rdma_ports`"
            ),
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    ARP_FLUX = (
        "arp_flux",
        About(
            means="A host's RoCE ports share a subnet, so ARP can answer for the wrong port",
            remedy="Set the sysctls that the finding names",
            fault_kind="configuration",
            layer="fabric",
            evidence=READ,
        ),
    )
    SWITCHLESS = (
        "switchless",
        About(
            means="Hosts are cabled directly to each other with no switch, as in a ring",
            remedy="Use NCCL 2.30.7 or later, and add the settings that the finding names",
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    CABLING = (
        "cabling",
        About(
            means=(
                "A port is cabled to another rail's leaf switch, or to a different switch from the one that you "
                "declared"
            ),
            remedy="Move the cable, or correct `gpufabric_switches`",
            fault_kind="hardware",
            layer="fabric",
            evidence=READ,
        ),
    )
    RDMA_EXCLUSION = (
        "rdma_exclusion",
        About(
            means="A port in `fabric_plan_exclude_rdma_ports` does not exist",
            remedy="Correct the port's name",
            fault_kind="configuration",
        ),
    )
    RDMA_DRIVER = (
        "rdma_driver",
        About(
            means="An adapter is on the PCI bus, but has no RDMA device",
            remedy="Load the adapter's driver",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    RDMA_VERBS = (
        "rdma_verbs",
        About(
            means="The kernel offers no verbs device, so NCCL would use TCP",
            remedy="Load `ib_uverbs`",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    EFA_PLUGIN = (
        "efa_plugin",
        About(
            means="NCCL's libfabric plugin is missing, so NCCL would use TCP instead of EFA",
            remedy="Install aws-ofi-nccl",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    RDMA_ADVICE = (
        "rdma_advice",
        About(
            means=(
                "NCCL needs a further setting, because the rails are separate networks, are bonded or have several "
                "addresses"
            ),
            remedy="Add the setting that the finding names to `nccl_config_settings`",
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    GID_INDEX = (
        "gid_index",
        About(
            means=(
                "`NCCL_IB_GID_INDEX` is set needlessly or points at an empty entry, or the ports lack the common "
                "index that NCCL needs before 2.21"
            ),
            remedy="Remove the setting, or upgrade NCCL",
            fault_kind="configuration",
            layer="fabric",
            evidence=READ,
        ),
    )
