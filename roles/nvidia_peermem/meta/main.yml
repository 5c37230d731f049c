---
galaxy_info:
  author: The gpufabric.nccl maintainers
  description: Load nvidia-peermem for good, and lift the memlock limit.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
dependencies: []
