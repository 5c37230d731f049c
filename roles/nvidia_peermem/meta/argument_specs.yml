---
argument_specs:
  main:
    short_description: Load nvidia-peermem now and at every boot, and lift the memlock limit
    description:
      - Acts on nodes that have both NVIDIA GPUs and RDMA ports. A stack that can use DMA-BUF passes without the module.
      - It never unloads a module, restarts a service or changes the GPU driver's version.
      - With C(gpufabric_state=absent) it puts its files back. The module stays loaded, and packages stay installed.
      - Needs root.
    author: The gpufabric.nccl maintainers
    options:
      nvidia_peermem_enabled:
        type: bool
        default: true
        description: >-
          With V(false) the role leaves the module and memlock alone. C(gpufabric_state=absent) still removes its files.
      nvidia_peermem_packages:
        type: list
        elements: str
        default: []
        description: >-
          Packages to install where the module is absent. The install is simulated first, and refused if it would
          remove a package or bring in another version of the driver.
      nvidia_peermem_install_matching_package:
        type: bool
        default: false
        description: >-
          Where the module is absent and no packages are listed, install the distribution's DKMS package of the
          running driver's version.
      nvidia_peermem_memlock_services:
        type: list
        elements: str
        default: []
        description: The systemd services that start jobs and get unlimited memlock, such as V(slurmd) or V(containerd).
