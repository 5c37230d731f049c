---
- name: Load the collection's code
  gpufabric.nccl._preload:
  run_once: true

- name: Check the inputs
  ansible.builtin.import_tasks: inputs.yml

- name: Set up or undo
  ansible.builtin.import_tasks: set_up.yml

- name: Report
  ansible.builtin.include_role:
    name: gpufabric.nccl._report
    apply:
      tags: [always]
  when: __report_deferred is undefined
