---
hosts: 2
every_host:
  gpus: 1
  interfaces:
    wlan0: {network: wifi$N, address: 192.168.1.$N/24, default_via: 192.168.1.254}
    enp1s0f1np1: {network: cable, speed: 200, address: 10.17.0.$N/24}
