---
- name: Put the NCCL files back
  gpufabric.nccl._nccl_files:
    files: []
  register: __nccl_config_wrote
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Judge the result
  ansible.builtin.set_fact:
    __nccl_config_outcome: >-
      {{ inventory_hostname | gpufabric.nccl._nccl_outcome({}, __nccl_config_options, {}, __nccl_config_wrote) }}

- name: Remove the Kubernetes manifests
  gpufabric.nccl._write_reports:
    directory: "{{ gpufabric_report_dir | default('reports') }}"
    files: "{{ __nccl_config_no_manifests }}"
  when: not ansible_check_mode and ansible_limit is undefined
  run_once: true
