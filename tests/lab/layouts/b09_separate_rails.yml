---
# One subnet, so only the probes can tell that the rails are apart.
like: roce
hosts: 3
every_host:
  interfaces:
    rail0: {address: 10.10.0.$N/16}
    rail1: {address: 10.10.1.$N/16}
