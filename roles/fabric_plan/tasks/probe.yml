---
- name: Probe the peers
  gpufabric.nccl._probe:
    probes: "{{ __fabric_plan.probes[inventory_hostname] | from_json }}"
    listener: "{{ __fabric_plan_surveyed.survey.listener.token }}"
    timeout_seconds: "{{ fabric_plan_probe_timeout_seconds }}"
  when: inventory_hostname in __fabric_plan.probes
  register: __fabric_plan_probed
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Keep the results
  ansible.builtin.set_fact:
    __fabric_plan_rounds: "{{ __fabric_plan_rounds + [__fabric_plan_probed] }}"

- name: Decide again
  ansible.builtin.import_tasks: decide.yml
