---
DOCUMENTATION:
  name: _unfinished_report
  short_description: Give the failing report that stands until a run ends
  description: Internal to the role C(_report). It may change in any release.
