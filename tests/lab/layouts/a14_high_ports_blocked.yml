---
like: one_nic
every_host: {rename: {eth0: ens1}}
gpu02:
  run:
    - nft add table inet site
    - nft add chain inet site input '{ type filter hook input priority 0; }'
    - nft add rule inet site input tcp flags '& (syn|ack) == syn' tcp dport != '{ 22, 29500 }' reject with icmpx admin-prohibited
