---
like: one_nic
every_host:
  gpus: 4
  rdma:
    mlx5_0: {near: 0, rate: 100}
    mlx5_1: {near: 1, rate: 100}
    mlx5_2: {netdev: eth0, rate: 25}
    mlx5_3: {near: 2, rate: 100}
    mlx5_4: {near: 3, rate: 100}
