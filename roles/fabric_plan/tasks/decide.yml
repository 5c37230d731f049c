---
- name: Plan from what is known so far
  ansible.builtin.set_fact:
    __fabric_plan: "{{ __fabric_plan_scope | gpufabric.nccl._plan_cluster(hostvars) }}"
  vars:
    __fabric_plan_scope: >-
      {{ ansible_play_batch | gpufabric.nccl._plan_scope(
           ansible_play_hosts,
           ansible_play_hosts_all,
           query('ansible.builtin.inventory_hostnames', __fabric_plan_play.pattern),
           query('ansible.builtin.inventory_hostnames', gpufabric_hosts) if gpufabric_hosts is defined
           else groups.gpu_nodes | default([])) }}
  run_once: true

- name: Send the probes that the plan rests on
  ansible.builtin.include_tasks:
    file: probe.yml
    apply:
      tags: [always]
  when: __fabric_plan.probes | length > 0
