---
DOCUMENTATION:
  name: _verify_variables
  short_description: List the variables of fabric_verify
  description: Internal to the role C(fabric_verify). It may change in any release.
