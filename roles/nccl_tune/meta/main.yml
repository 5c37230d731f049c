---
galaxy_info:
  author: The gpufabric.nccl maintainers
  description: Try NCCL settings, and recommend those whose gain is beyond the noise.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
dependencies: []
