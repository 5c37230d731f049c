---
# ansible-builder reads only the dependencies. ansible-lint wants a version beside them.
version: 1
dependencies:
  python: requirements.txt
  system: bindep.txt
