---
argument_specs:
  main:
    short_description: Write /etc/nccl.conf and container environments from the proven plan
    description:
      - Runs the role C(gpufabric.nccl.fabric_plan) first, unless the playbook already has.
      - Asks the node's own libnccl, where there is one, which interface it now picks.
      - With C(gpufabric_state=absent) it puts every file back, and needs no working fabric.
      - Needs root.
    author: The gpufabric.nccl maintainers
    options:
      nccl_config_settings:
        type: dict
        default: {}
        description: >-
          More settings for C(/etc/nccl.conf) and the container files, by name. They beat a vendor's lines.
          Booleans become 1 and 0. The interface, address family and RDMA ports have variables of their own in
          C(fabric_plan), because they are proven first.
      nccl_config_container_runtimes:
        type: list
        elements: str
        choices: [enroot, apptainer]
        default: []
        description: Runtimes to write an environment for, beside Docker and Podman. V(enroot) also serves Pyxis.
