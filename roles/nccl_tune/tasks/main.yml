---
- name: Start the report
  ansible.builtin.import_tasks: start.yml

- name: Check the options
  ansible.builtin.set_fact:
    __nccl_tune_checked: >-
      {{ nccl_tune_settings | gpufabric.nccl._tune_options(nccl_tune_repeats, nccl_config_settings | default({})) }}
  run_once: true
  any_errors_fatal: true

- name: Verify the lower layers, then tune
  ansible.builtin.include_role:
    name: gpufabric.nccl.fabric_verify
    tasks_from: measure
    apply:
      tags: [always]
  vars:
    __nccl_tune_options: "{{ __nccl_tune_checked }}"
