---
- name: Check the options
  ansible.builtin.set_fact:
    __nvidia_peermem_options: "{{ __nvidia_peermem_given | gpufabric.nccl._peermem_options }}"
  vars:
    __nvidia_peermem_given:
      state: "{{ gpufabric_state | default('present') }}"
      enabled: "{{ nvidia_peermem_enabled }}"
      packages: "{{ nvidia_peermem_packages }}"
      matching: "{{ nvidia_peermem_install_matching_package }}"
      services: "{{ nvidia_peermem_memlock_services }}"
