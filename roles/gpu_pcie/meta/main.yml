---
galaxy_info:
  author: The gpufabric.nccl maintainers
  description: Report the IOMMU and ACS on the GPUs' paths, and change them on request.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
dependencies: []
