---
hosts: 2
every_host:
  gpus: 2
  interfaces:
    eth0: {network: front, speed: 25, address: 10.0.0.$N/24, default_via: 10.0.0.254}
