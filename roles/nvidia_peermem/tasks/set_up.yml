---
- name: Load nvidia-peermem and lift the memlock limit
  gpufabric.nccl._peermem:
    state: "{{ __nvidia_peermem_options.state }}"
    services: "{{ __nvidia_peermem_options.services }}"
    packages: "{{ __nvidia_peermem_options.packages }}"
    matching: "{{ __nvidia_peermem_options.matching }}"
  when: __nvidia_peermem_options.runs and __fabric_plan_host.ready | default(true)
  register: __nvidia_peermem_first
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Install the module where it is absent
  when: __nvidia_peermem_first.setup.transaction.install | default([]) | length > 0
  ignore_unreachable: true
  any_errors_fatal: false
  block:
    - name: Install the packages that were checked
      ansible.builtin.package:
        name: "{{ __nvidia_peermem_first.setup.transaction.install }}"
      register: __nvidia_peermem_installed
      ignore_errors: true

    - name: Load the module that they brought
      gpufabric.nccl._peermem:
        services: "{{ __nvidia_peermem_options.services }}"
      when: not ansible_check_mode
      register: __nvidia_peermem_second
      ignore_errors: true

- name: Judge the result
  ansible.builtin.set_fact:
    __nvidia_peermem_outcome: >-
      {{ inventory_hostname | gpufabric.nccl._peermem_outcome(
           __nvidia_peermem_options,
           [__nvidia_peermem_first, __nvidia_peermem_installed, __nvidia_peermem_second],
           __fabric_plan_host.transport | default(none),
           ansible_check_mode) }}
