---
DOCUMENTATION:
  name: _nccl_content
  short_description: Work out the settings for a host's files
  description: Internal to the role C(nccl_config). It may change in any release.
