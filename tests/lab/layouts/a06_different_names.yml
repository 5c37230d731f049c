---
like: one_nic
gpu01: {rename: {eth0: enp6s0}}
gpu02: {rename: {eth0: enp4s0}}
