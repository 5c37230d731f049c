---
like: one_nic
gpu01:
  interfaces:
    docker0: {kind: bridge, speed: 10, address: 172.17.0.1/16}
gpu02:
  interfaces:
    virbr0: {kind: bridge, speed: 10, address: 192.168.122.1/24}
