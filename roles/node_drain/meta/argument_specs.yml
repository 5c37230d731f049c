---
argument_specs:
  main:
    short_description: Take faulty hosts out of Slurm or Kubernetes, and return them once they pass
    description:
      - Acts on C(verify.json) in C(gpufabric_report_dir), which must be finished and at most 24 hours old.
      - >-
        Drains each faulty host of the play in Slurm, or gives it a C(NoSchedule) taint in Kubernetes. Returns a host
        only if this role took it out and each check that it failed has since passed a test that was at least as hard.
      - It ends no job, evicts no pod and connects only to O(node_drain_delegate). Check mode shows what it would do.
    author: The gpufabric.nccl maintainers
    options:
      node_drain_scheduler:
        type: str
        choices: [slurm, kubernetes]
        description: >-
          The scheduler that gives the hosts their work. It is required, unless you only release hosts in C(fleet.json).
      node_drain_max_percent:
        type: float
        default: 10
        description: >-
          The largest share of the inventory's GPU hosts that this role may keep drained at one time. One host is always
          allowed. If the C(faulty) hosts would exceed it, none of them is drained and the run fails.
      node_drain_delegate:
        type: str
        default: localhost
        description: The host on which C(scontrol) or C(kubectl) runs, as Ansible's user for that host.
      node_drain_allow_replace:
        type: bool
        default: false
        description: >-
          Allow draining even where that may cost the machine. AWS ParallelCluster terminates a drained node, and starts
          another in its place.
      node_drain_release:
        type: list
        elements: str
        default: []
        description: >-
          The inventory names of hosts to return to service, whatever they failed. This needs no report, and
          C(fleet.json) records the release. A host is never drained while it is listed here.
