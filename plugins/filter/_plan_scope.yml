---
DOCUMENTATION:
  name: _plan_scope
  short_description: Sort the hosts into those in the run, lost and left out
  description: Internal to the role C(fabric_plan). It may change in any release.
