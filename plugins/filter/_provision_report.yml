---
DOCUMENTATION:
  name: _provision_report
  short_description: Assemble provision.json
  description: Internal to the role C(_report). It may change in any release.
