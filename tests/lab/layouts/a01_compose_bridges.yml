---
hosts: 2
every_host:
  gpus: 1
  interfaces:
    br-1a2b: {kind: bridge, speed: 10, address: 172.2$N.0.1/16}
    br-3c4d: {kind: bridge, speed: 10, address: 172.18.0.1/16}
    veth01: {kind: veth, speed: 10, master: br-1a2b}
    veth02: {kind: veth, speed: 10, master: br-3c4d}
    eno1: {network: data, speed: 20, master: bond0}
    bond0: {kind: bridge, speed: 20, address: 10.1.0.$N/24, default_via: 10.1.0.254}
