---
DOCUMENTATION:
  name: _verify_inputs
  short_description: Check the options of fabric_verify
  description: Internal to the role C(fabric_verify). It may change in any release.
