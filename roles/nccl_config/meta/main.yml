---
galaxy_info:
  author: The gpufabric.nccl maintainers
  description: Write /etc/nccl.conf and container environments from the proven plan.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
dependencies: []
