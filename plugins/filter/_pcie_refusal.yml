---
DOCUMENTATION:
  name: _pcie_refusal
  short_description: Gather the hosts' refusals of kernel options
  description: Internal to the role C(gpu_pcie). It may change in any release.
