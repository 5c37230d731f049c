---
hosts: 2
every_host:
  gpus: 1
  interfaces:
    bond0.70.1: {kind: veth, speed: 50}
    bond0.70: {kind: veth, network: vlan70, speed: 50, address: 10.70.0.$N/16}
    bond0: {network: native, speed: 50, mtu: 9000, address: 10.9.0.$N/27, default_via: 10.9.0.30}
