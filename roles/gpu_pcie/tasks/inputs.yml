---
- name: Check the options
  ansible.builtin.set_fact:
    __gpu_pcie_options: "{{ __gpu_pcie_given | gpufabric.nccl._pcie_options }}"
  vars:
    __gpu_pcie_given:
      state: "{{ gpufabric_state | default('present') }}"
      iommu: "{{ gpu_pcie_iommu }}"
      acs: "{{ gpu_pcie_acs }}"
      overrides: "{{ gpu_pcie_overrides }}"
      reboot: "{{ gpu_pcie_reboot }}"
      batch_size: "{{ gpu_pcie_reboot_batch_size }}"
      timeout_seconds: "{{ gpu_pcie_reboot_timeout_seconds }}"
