---
hosts: 2
every_host:
  gpus: 1
  interfaces:
    eno1: {network: lan, speed: 1, address: 10.11.3.$N/20}
    ens2: {network: lan, speed: 10, address: 10.11.5.$N/20}
gpu02:
  run: [ip route del 10.11.0.0/20 dev eno1, ip route append 10.11.0.0/20 dev eno1 src 10.11.3.2]
