---
DOCUMENTATION:
  name: _summary_lines
  short_description: Sum up provision.json for the terminal
  description: Internal to the role C(_report). It may change in any release.
