---
- name: Start the reports
  ansible.builtin.import_tasks: start.yml

- name: Verify
  ansible.builtin.import_tasks: measure.yml
