---
DOCUMENTATION:
  name: _pcie_options
  short_description: Check the options of gpu_pcie
  description: Internal to the role C(gpu_pcie). It may change in any release.
