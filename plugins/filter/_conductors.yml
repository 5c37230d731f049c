---
DOCUMENTATION:
  name: _conductors
  short_description: Choose the hosts that may conduct a run
  description: Internal to the role C(fabric_verify). It may change in any release.
