---
- name: Load the collection's code
  gpufabric.nccl._preload:
  run_once: true

- name: Check the inputs
  ansible.builtin.import_tasks: inputs.yml

- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Apply
  ansible.builtin.import_tasks: apply.yml

- name: Report
  ansible.builtin.include_role:
    name: gpufabric.nccl._report
    apply:
      tags: [always]
  when: __report_deferred is undefined
