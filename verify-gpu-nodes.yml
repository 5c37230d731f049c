---
- name: Verify GPU nodes
  ansible.builtin.import_playbook: playbooks/verify_gpu_nodes.yml
