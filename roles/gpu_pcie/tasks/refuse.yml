---
- name: Let one host carry the refusals
  ansible.builtin.set_fact:
    __gpu_pcie_outcome: "{{ __gpu_pcie_refusal if inventory_hostname == ansible_play_batch[0] else {} }}"

- name: Report them, which fails every host
  ansible.builtin.import_role:
    name: gpufabric.nccl._report
