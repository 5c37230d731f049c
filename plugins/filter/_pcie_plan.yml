---
DOCUMENTATION:
  name: _pcie_plan
  short_description: Choose a host's kernel options
  description: Internal to the role C(gpu_pcie). It may change in any release.
