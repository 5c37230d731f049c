---
DOCUMENTATION:
  name: _nccl_options
  short_description: Check the options of nccl_config
  description: Internal to the role C(nccl_config). It may change in any release.
