---
DOCUMENTATION:
  name: _plan_cluster
  short_description: Give the next probes, or each host's plan
  description: Internal to the role C(fabric_plan). It may change in any release.
