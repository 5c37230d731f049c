---
- name: Provision the lab
  ansible.builtin.import_playbook: gpufabric.nccl.provision_gpu_nodes
