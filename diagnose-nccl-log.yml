---
- name: Explain an NCCL log
  ansible.builtin.import_playbook: playbooks/diagnose_nccl_log.yml
