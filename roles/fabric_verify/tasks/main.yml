---
- name: Check the variables
  gpufabric.nccl._check:
    roles: [fabric_plan, fabric_verify]
    report: verify
  any_errors_fatal: true
  register: __fabric_verify_checked

- name: In check mode, only say what would run
  ansible.builtin.include_tasks:
    file: preview.yml
    apply: {tags: [always]}
  vars:
    __fabric_verify_purpose: verify
  when: __fabric_verify_checked.is_preview
  # Outside check mode, that is said once and not for each host.
  run_once: "{{ not __fabric_verify_checked.is_preview | default(true) }}"

- name: Verify
  ansible.builtin.include_tasks:
    file: verify.yml
    apply: {tags: [always]}
  vars:
    __fabric_verify_purpose: verify
  when: not __fabric_verify_checked.is_preview
