---
like: one_nic
every_host:
  rdma:
    mlx5_1: {rate: 200}
    mlx5_11: {rate: 100, subnet_prefix: "fe80:0000:0000:0002"}
