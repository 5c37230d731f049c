---
DOCUMENTATION:
  name: _reboot_batches
  short_description: Put the hosts that are due for a reboot in batches
  description: Internal to the role C(gpu_pcie). It may change in any release.
