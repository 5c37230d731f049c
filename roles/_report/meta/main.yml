---
galaxy_info:
  author: The gpufabric.nccl maintainers
  description: Internal. Write provision.json, show its summary and fail the hosts that it faults.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
dependencies: []
