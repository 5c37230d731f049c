---
- name: Provision GPU nodes
  ansible.builtin.import_playbook: playbooks/provision_gpu_nodes.yml
