---
# A slow management network with the default route, a fast data network, and no RDMA.
hosts: 3
every_host:
  gpus: 1
  interfaces:
    eno1: {network: mgmt, speed: 1, address: 192.168.0.$N/24, default_via: 192.168.0.254}
    ens2: {network: data, speed: 100, address: 10.1.0.$N/24}
