---
argument_specs:
  main:
    short_description: Install a quick check of the node, for use between jobs
    description:
      - Installs C(/usr/local/sbin/gpufabric-health), for Slurm, NHC or node-problem-detector to call. It compares the
        node with what was provisioned, prints a line for each fault, and then exits non-zero.
      - The node must have been provisioned. The role changes no scheduler's configuration.
      - With C(gpufabric_state=absent) it removes the check.
      - Needs root.
    author: The gpufabric.nccl maintainers
    options:
      node_health_enabled:
        type: bool
        default: true
        description: >-
          With V(false) the role does nothing, though C(gpufabric_state=absent) still removes the check. The
          provisioning playbook installs the check only on hosts where you set this to V(true) yourself.
      node_health_accept_changes:
        type: bool
        default: false
        description: >-
          Record the node's present state as the one that the check expects. Otherwise a later run only raises what is
          expected, so that a fault is never recorded as normal.
      node_health_timeout_seconds:
        type: float
        default: 1.5
        description: >-
          How long the check waits for the GPU driver and the kernel. Whatever has not answered by then counts as
          unknown.
