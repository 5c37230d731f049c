---
hosts: 2
every_host:
  gpus: 1
  interfaces:
    eth0: {network: mgmt$N, speed: 1, address: 192.168.8.$N/24, default_via: 192.168.8.254}
    ib0: {network: ipoib, speed: 200, address: 10.8.0.$N/16}
  files:
    /etc/profile.d/ray.sh: export NCCL_SOCKET_IFNAME=^lo,docker,veth
