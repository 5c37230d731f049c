---
hosts: 2
router:
  port1: [10.5.0.20/31]
  port2: [10.5.0.22/31]
every_host:
  gpus: 1
  interfaces:
    ibs0: {speed: 400}
    cilium_host: {kind: local_veth, speed: 10, address: 10.244.$N.7/32}
    enp9s0np0: {speed: 100, mtu: 9000}
    enp9s0np1: {speed: 100}
    enp9s0v0: {speed: 100, vf_of: enp9s0np0}
gpu01:
  interfaces:
    enp9s0np0: {network: port1, address: 10.5.0.21/31, default_via: 10.5.0.20}
gpu02:
  interfaces:
    enp9s0np0: {network: port2, address: 10.5.0.23/31, default_via: 10.5.0.22}
  rename: {enp9s0np0: enp157s0np0}
