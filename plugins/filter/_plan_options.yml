---
DOCUMENTATION:
  name: _plan_options
  short_description: Check the options of fabric_plan
  description: Internal to the role C(fabric_plan). It may change in any release.
