---
- name: Set the IOMMU and ACS alone
  hosts: gpu_nodes
  gather_facts: false
  roles:
    - role: gpufabric.nccl.gpu_pcie
      gpu_pcie_iommu: passthrough
      gpu_pcie_acs: "off"

- name: Set up peermem alone
  hosts: gpu_nodes
  gather_facts: false
  roles:
    - gpufabric.nccl.nvidia_peermem

- name: Configure NCCL alone, which plans by itself
  hosts: gpu_nodes
  gather_facts: false
  roles:
    - role: gpufabric.nccl.nccl_config
      nccl_config_settings: {NCCL_DEBUG: WARN}
