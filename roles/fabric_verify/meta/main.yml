---
galaxy_info:
  author: The gpufabric.nccl maintainers
  description: Measure the GPU nodes and their fabric, fail under spec, and name the faulty part.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
dependencies: []
