---
like: c01_acs_and_iommu
every_host:
  gpus: 1
  rdma: {mlx5_1: null}
  standins: [update-grub, ib_write_bw, ib_write_lat]
