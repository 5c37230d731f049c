---
DOCUMENTATION:
  name: _install_outcome
  short_description: Judge the install of the benchmark tools
  description: Internal to the role C(fabric_verify). It may change in any release.
