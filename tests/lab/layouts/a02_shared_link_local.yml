---
hosts: 2
every_host:
  gpus: 1
  interfaces:
    pod-id-link0: {kind: veth, address: 169.254.170.23/32}
    ens5: {network: vpc, speed: 100, address: 10.2.0.$N/20, default_via: 10.2.15.254}
  rdma:
    efa_0: {link_layer: Unknown, near: 0, no_driver: true}
