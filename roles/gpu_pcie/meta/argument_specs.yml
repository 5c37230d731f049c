---
argument_specs:
  main:
    short_description: Report the IOMMU and ACS on the GPUs' paths, and change them on request
    description:
      - By default it only reports the effective IOMMU mode, and each bridge that redirects a GPU's peer traffic.
      - Changes go into the kernel's arguments through C(update-grub) or C(grubby). The new boot entries are checked.
      - A refusal or a conflict on any host stops the run before any change.
      - With C(gpufabric_state=absent) it takes its arguments out again.
      - Needs root, and the C(linear) strategy.
    author: The gpufabric.nccl maintainers
    options:
      gpu_pcie_iommu:
        type: raw
        default: unmanaged
        description: >-
          The IOMMU mode to set, which is V(passthrough), V(off) or V(unmanaged). False counts as V(off). Going back to
          V(unmanaged) keeps what an earlier run set.
      gpu_pcie_acs:
        type: raw
        default: unmanaged
        description: >-
          With V(off), or false, ACS redirection is turned off on the bridges between a GPU and its peer GPUs and rails,
          at once and at every boot. With V(unmanaged) it is left as it is.
      gpu_pcie_overrides:
        type: list
        elements: str
        choices: [guest, passthrough_host, many_cpus, arm]
        default: []
        description: >-
          The safety refusals to overrule. V(guest) allows ACS changes in a virtual machine. V(passthrough_host) allows
          ACS changes, and turning the IOMMU off, on a host that passes devices through to guests. V(many_cpus) allows
          turning the IOMMU off on a host with more than 255 CPUs. V(arm) allows any change on Grace and other Arm CPUs.
      gpu_pcie_reboot:
        type: bool
        default: false
        description: >-
          Reboot the hosts whose kernel arguments have changed, except those whose GPUs are in use. The reboots stop at
          the first host that does not come back, or that comes back in the wrong state.
      gpu_pcie_reboot_batch_size:
        type: int
        default: 1
        description: How many hosts reboot together. Ansible's number of forks also limits this.
      gpu_pcie_reboot_timeout_seconds:
        type: int
        default: 1800
        description: How long a host may take to come back.
