---
- name: See whether a job is using the GPUs
  gpufabric.nccl._pcie_info:
    ask_busy: true
  when: hostvars[__gpu_pcie_scribe].__gpu_pcie_stopped_by | default('') == ''
  register: __gpu_pcie_before_reboot
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Reboot
  ansible.builtin.reboot:
    msg: Rebooting to apply the kernel options of gpufabric.nccl
    reboot_timeout: "{{ gpu_pcie_reboot_timeout_seconds }}"
  when: __gpu_pcie_before_reboot.survey is defined and __gpu_pcie_before_reboot.busy is none
  register: __gpu_pcie_rebooted
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Read the live state
  gpufabric.nccl._pcie_info:
  when: __gpu_pcie_rebooted is changed and __gpu_pcie_rebooted is succeeded
  register: __gpu_pcie_after_reboot
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Judge the live state
  ansible.builtin.set_fact:
    __gpu_pcie_outcome: >-
      {{ inventory_hostname | gpufabric.nccl._pcie_outcome(
           __gpu_pcie_options, __gpu_pcie_results | combine(__gpu_pcie_reboot_results), __gpu_pcie_fabric, false) }}
  vars:
    __gpu_pcie_reboot_results:
      stopped_by: "{{ hostvars[__gpu_pcie_scribe].__gpu_pcie_stopped_by | default('') }}"
      before_reboot: "{{ __gpu_pcie_before_reboot }}"
      reboot: "{{ __gpu_pcie_rebooted }}"
      after_reboot: "{{ __gpu_pcie_after_reboot }}"

- name: Stop the reboots at a host that did not come back right
  ansible.builtin.set_fact:
    __gpu_pcie_stopped_by: "{{ inventory_hostname }}"
  delegate_to: "{{ __gpu_pcie_scribe }}"
  delegate_facts: true
  when: __gpu_pcie_rebooted is not skipped and 'fail' in __gpu_pcie_outcome.findings | map(attribute='status')
