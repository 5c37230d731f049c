---
DOCUMENTATION:
  name: _pcie_outcome
  short_description: Judge a host's IOMMU, ACS and reboot
  description: Internal to the role C(gpu_pcie). It may change in any release.
