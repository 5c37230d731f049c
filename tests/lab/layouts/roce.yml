---
# Two RoCE rails that cannot reach each other.
like: one_nic
every_host:
  interfaces:
    rail0: {network: rail0, speed: 400, mtu: 4200, address: 10.10.0.$N/24}
    rail1: {network: rail1, speed: 400, mtu: 4200, address: 10.10.1.$N/24}
  rdma:
    mlx5_0: {near: 0, netdev: rail0}
    mlx5_1: {near: 1, netdev: rail1}
