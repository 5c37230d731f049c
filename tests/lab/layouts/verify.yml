---
# Every layer's tools, on hosts with the private bridges that mislead Open MPI (case A18).
hosts: 4
every_host:
  gpus: 2
  sshd: true
  standins: [ib_write_bw, ib_write_lat, nvbandwidth, all_reduce_perf]
  sys: {module/nvidia_peermem/version: 570.86.15}
  interfaces:
    docker0: {kind: bridge, address: 172.17.0.1/16}
    virbr0: {kind: bridge, address: 192.168.122.1/24}
    eth0: {network: data, speed: 25, address: 10.18.0.$N/24, default_via: 10.18.0.254}
  rdma:
    mlx5_0: {near: 0}
    mlx5_1: {near: 1}
  files:
    /etc/nccl.conf: |
      NCCL_SOCKET_IFNAME==eth0
      NCCL_SOCKET_FAMILY=AF_INET
      NCCL_IB_HCA==mlx5_0:1,mlx5_1:1
