---
like: one_nic
every_host:
  rdma:
    mlx5_0: {rate: 100, vpd: SMDL=SW_MNG}
    mlx5_1: {rate: 100, vpd: SMDL=SW_MNG, state: "1: DOWN"}
    rdmap19s0: {near: 0, link_layer: Unknown, rate: 100}
    rdmap35s0: {near: 1, link_layer: Unknown, rate: 100}
