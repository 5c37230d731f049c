---
DOCUMENTATION:
  name: _nccl_outcome
  short_description: Judge a host's NCCL files
  description: Internal to the role C(nccl_config). It may change in any release.
