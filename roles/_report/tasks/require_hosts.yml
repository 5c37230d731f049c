---
- name: Require at least one host
  ansible.builtin.assert:
    that: query('ansible.builtin.inventory_hostnames', __report_pattern) | intersect(ansible_play_hosts_all) | length > 0
    fail_msg: >-
      There is no host to work on: nothing in the inventory matches '{{ __report_pattern }}' and --limit.
      Put the nodes in the group gpu_nodes, or set gpufabric_hosts.
    quiet: true
  vars:
    __report_pattern: "{{ gpufabric_hosts | default('gpu_nodes') }}"
  run_once: true
  any_errors_fatal: true
