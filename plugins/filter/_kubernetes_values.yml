---
DOCUMENTATION:
  name: _kubernetes_values
  short_description: Find the settings that are right on every node
  description: Internal to the role C(nccl_config). It may change in any release.
