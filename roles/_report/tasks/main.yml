---
- name: Assemble the report
  ansible.builtin.set_fact:
    __report: >-
      {{ ansible_play_hosts_all | gpufabric.nccl._provision_report(
           ansible_play_hosts, hostvars, gpufabric_state | default('present'), ansible_check_mode) }}
  run_once: true

- name: Write provision.json
  gpufabric.nccl._write_reports:
    directory: "{{ gpufabric_report_dir | default('reports') }}"
    files:
      provision.json: "{{ __report }}"
  register: __report_written
  run_once: true

- name: Show the result
  ansible.builtin.debug:
    msg: "{{ __report | gpufabric.nccl._summary_lines(__report_written.directory ~ '/provision.json') }}"
  run_once: true

# Before 2.19, Ansible would walk the whole report for each host that looked itself up in it.
- name: List the hosts that the report faults
  ansible.builtin.set_fact:
    __report_failing: "{{ __report.hosts | dict2items | selectattr('value.status', 'eq', 'fail') | map(attribute='key') | list }}"
  run_once: true

- name: Fail the hosts that the report faults
  ansible.builtin.fail:
    msg: See the findings above.
  when: inventory_hostname in __report_failing
