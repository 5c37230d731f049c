---
# The traps of real GPU nodes. Left alone, NCCL picks the 1 Gb/s management NIC and the storage adapter too.
hosts: 4
every_host:
  gpus: 4
  sshd: true
  standins: [ib_write_bw, ib_write_lat, nvbandwidth, all_reduce_perf]
  interfaces:
    eno1: {network: mgmt, speed: 1, address: 192.168.0.$N/24}
    docker0: {kind: bridge, speed: 10, address: 172.17.0.1/16}
    ens1np0: {network: data, speed: 100, mtu: 9000, address: 10.1.0.$N/24, default_via: 10.1.0.254}
    ens1v0: {speed: 100, vf_of: ens1np0}
    ens1v1: {speed: 100, vf_of: ens1np0}
  rdma:
    mlx5_0: {near: 0}
    mlx5_1: {rate: 200}  # storage
    mlx5_2: {near: 1}
    mlx5_3: {near: 2}
    mlx5_4: {near: 3}
  files:
    /etc/nccl.conf: |
      NCCL_SOCKET_IFNAME=eno1
      NCCL_IB_TIMEOUT=22
gpu03:
  rename: {eno1: eth0, ens1np0: eth1, mlx5_0: ibp19s0, mlx5_2: ibp35s0, mlx5_3: ibp51s0, mlx5_4: ibp67s0}
  files:
    /etc/nccl.conf: null
