---
DOCUMENTATION:
  name: _peermem_options
  short_description: Check the options of nvidia_peermem
  description: Internal to the role C(nvidia_peermem). It may change in any release.
