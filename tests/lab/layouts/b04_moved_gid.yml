---
like: roce
every_host:
  files: {/etc/nccl.conf: NCCL_IB_GID_INDEX=3}
gpu02:
  rdma: {mlx5_1: {gid_index: 4}}
