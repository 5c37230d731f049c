---
- name: Check the variables
  gpufabric.nccl._check:
    roles: [fabric_plan, fabric_verify]
    report: verify
  any_errors_fatal: true
  register: __fabric_verify_checked

- name: Verify, or in check mode only say what would run
  ansible.builtin.include_tasks:
    file: "{{ 'preview.yml' if __fabric_verify_checked.is_preview else 'verify.yml' }}"
    apply: {tags: [always]}
  vars:
    __fabric_verify_purpose: verify
