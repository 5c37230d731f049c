---
- name: Tune NCCL
  ansible.builtin.import_playbook: playbooks/tune_nccl.yml
