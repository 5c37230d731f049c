---
DOCUMENTATION:
  name: _new_secret
  short_description: Make a random secret for one run
  description: Internal to the role C(fabric_verify). It may change in any release.
