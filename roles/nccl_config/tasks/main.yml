---
- name: Load the collection's code
  gpufabric.nccl._preload:
  run_once: true

- name: Check the inputs
  ansible.builtin.import_tasks: inputs.yml

- name: Plan, unless the playbook already has
  ansible.builtin.include_role:
    name: gpufabric.nccl.fabric_plan
    apply:
      tags: [always]
  vars:
    __report_deferred: true
  when: __fabric_plan_host is undefined

- name: Write or undo the files
  ansible.builtin.include_tasks:
    file: "{{ __nccl_config_options.state }}.yml"
    apply:
      tags: [always]

- name: Report
  ansible.builtin.include_role:
    name: gpufabric.nccl._report
    apply:
      tags: [always]
  when: __report_deferred is undefined
