---
argument_specs:
  main:
    short_description: Write /etc/nccl.conf and container environments from the proven plan
    description:
      - Runs the role C(gpufabric.nccl.fabric_plan) first, whose variables apply.
      - Asks the node's own libnccl, where there is one, which interface it now picks.
      - With C(gpufabric_state=absent) it puts every file back, and needs no working fabric.
      - Leaves the paths that it changed in C(nccl_config_result.changed_files).
      - Needs root, and the C(linear) strategy.
    author: The gpufabric.nccl maintainers
    options:
      nccl_config_settings:
        type: dict
        default: {}
        description: >-
          More settings for C(/etc/nccl.conf) and the container files, by name. They override a vendor's lines. Booleans
          become 1 and 0. The interface, address family and RDMA ports have variables of their own in C(fabric_plan),
          because they are proven first. Secrets are refused, because every user can read the files.
      nccl_config_container_runtimes:
        type: list
        elements: str
        choices: [enroot, apptainer]
        default: []
        description: >-
          The runtimes to write an environment file for, besides Docker and Podman. V(enroot) also serves Pyxis.
      nccl_config_container_settings:
        type: dict
        default: {}
        description: >-
          More variables for the container files only, by name. In those files they override O(nccl_config_settings).
      nccl_config_template:
        type: str
        default: gpufabric-nccl.conf.j2
        description: >-
          The template of our block of C(/etc/nccl.conf), found as by M(ansible.builtin.template). It gets the
          settings to write in C(nccl_config_values). What it adds reaches the container files too.
      nccl_config_container_template:
        type: str
        default: gpufabric-container.env.j2
        description: >-
          The template of C(/etc/gpufabric/container.env), which also gets C(nccl_config_values). The files for Enroot
          and Apptainer take their values from its result.
