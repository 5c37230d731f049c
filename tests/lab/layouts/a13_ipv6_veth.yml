---
hosts: 2
every_host:
  gpus: 1
  interfaces:
    ip6tnl0: {kind: veth}
    veth0: {kind: veth, network: pods, speed: 10, address: "2001:db8:13::$N/64", default_via: "2001:db8:13::ff"}
