---
hosts: 2
every_host:
  gpus: 1
  interfaces:
    lan0: {network: lan0, speed: 100, mtu: 9000}
    lan1: {network: lan1, speed: 100, mtu: 9000}
  run:
    - ip address add 10.12.0.$N/32 dev lo
    - ip route add 10.12.0.0/24 nexthop dev lan0 nexthop dev lan1
