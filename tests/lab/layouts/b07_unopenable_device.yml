---
like: roce
every_host:
  rename: {mlx5_0: erdma_0, mlx5_1: erdma_1}
gpu02:
  rdma: {mlx5_1: {opens: false}}
