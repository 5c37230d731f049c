---
DOCUMENTATION:
  name: _peermem_outcome
  short_description: Judge a host's GPUDirect mechanism and memlock
  description: Internal to the role C(nvidia_peermem). It may change in any release.
