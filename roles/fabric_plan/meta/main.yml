---
galaxy_info:
  author: The gpufabric.nccl maintainers
  description: Prove which network connects the nodes, and choose NCCL's interface and RDMA ports.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
dependencies: []
