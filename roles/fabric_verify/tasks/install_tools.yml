---
- name: Install perftest, iperf3 and ethtool
  ansible.builtin.package:
    name: [perftest, iperf3, ethtool]
  when: gpufabric_state | default('present') == 'present' and __fabric_plan_host.ready | default(true)
  register: __fabric_verify_installed
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Judge the result
  ansible.builtin.set_fact:
    __fabric_verify_outcome: "{{ inventory_hostname | gpufabric.nccl._install_outcome(__fabric_verify_installed) }}"
