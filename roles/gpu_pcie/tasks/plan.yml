---
- name: Read the IOMMU, ACS and the boot configuration
  gpufabric.nccl._pcie_info:
    ask_loader: "{{ __gpu_pcie_options.manages }}"
  when: __fabric_plan_host.ready | default(true)
  register: __gpu_pcie_read
  timeout: 300
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Choose the kernel options
  ansible.builtin.set_fact:
    __gpu_pcie_plan: >-
      {{ inventory_hostname | gpufabric.nccl._pcie_plan(__gpu_pcie_options, __gpu_pcie_read, __gpu_pcie_fabric) }}

- name: Gather the refusals
  ansible.builtin.set_fact:
    __gpu_pcie_refusal: "{{ ansible_play_batch | gpufabric.nccl._pcie_refusal(hostvars) }}"
    __gpu_pcie_stopped_by: ""
  run_once: true

- name: Stop before any change
  ansible.builtin.include_tasks:
    file: refuse.yml
    apply:
      tags: [always]
  when: __gpu_pcie_refusal | length > 0
