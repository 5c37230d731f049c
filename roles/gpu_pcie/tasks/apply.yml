---
- name: Stage the kernel options and set ACS
  gpufabric.nccl._pcie_settings:
    staged: "{{ __gpu_pcie_plan.staged }}"
    acs: "{{ __gpu_pcie_plan.acs }}"
  when: __gpu_pcie_plan.staged is mapping
  register: __gpu_pcie_applied
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Judge the result
  ansible.builtin.set_fact:
    __gpu_pcie_outcome: >-
      {{ inventory_hostname
         | gpufabric.nccl._pcie_outcome(__gpu_pcie_options, __gpu_pcie_results, __gpu_pcie_fabric, ansible_check_mode) }}

- name: Put the hosts that are due for a reboot in batches
  ansible.builtin.set_fact:
    __gpu_pcie_batches: "{{ {} if ansible_check_mode else ansible_play_batch | gpufabric.nccl._reboot_batches(hostvars) }}"
  run_once: true

# Ansible runs the hosts that include a file with the same item together, and one item after another.
- name: Reboot batch by batch
  ansible.builtin.include_tasks:
    file: reboot.yml
    apply:
      tags: [always]
  loop: "{{ [__gpu_pcie_batches[inventory_hostname]] if inventory_hostname in __gpu_pcie_batches else [] }}"
  loop_control:
    loop_var: __gpu_pcie_batch
