---
DOCUMENTATION:
  name: _tune_options
  short_description: Check the options of nccl_tune
  description: Internal to the role C(nccl_tune). It may change in any release.
