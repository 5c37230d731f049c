---
- name: Load the collection's code
  gpufabric.nccl._preload:
  run_once: true

- name: Plan
  ansible.builtin.import_tasks: plan.yml
  when: gpufabric_state | default('present') != 'absent'

- name: Report
  ansible.builtin.include_role:
    name: gpufabric.nccl._report
    apply:
      tags: [always]
  when: __report_deferred is undefined
