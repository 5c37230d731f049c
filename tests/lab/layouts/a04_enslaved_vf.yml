---
hosts: 2
every_host:
  gpus: 1
  interfaces:
    enP1s1: {network: vnet, speed: 50, master: eth0}
    eth0: {kind: bridge, speed: 50, address: 10.4.0.$N/24, default_via: 10.4.0.254}
