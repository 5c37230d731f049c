---
- name: Load the collection's code
  gpufabric.nccl._preload:
  run_once: true

- name: Check the options
  ansible.builtin.set_fact:
    __fabric_verify_inputs: >-
      {{ query('ansible.builtin.vars', *(none | gpufabric.nccl._verify_variables)) | gpufabric.nccl._verify_inputs(
           query('ansible.builtin.varnames', '^fabric_verify_'),
           gpufabric_state | default('present'),
           __nccl_tune_options is defined) }}
  any_errors_fatal: true

- name: Find the interface and the rails
  ansible.builtin.import_role:
    name: gpufabric.nccl.fabric_plan
  vars:
    __report_deferred: true

- name: Prepare the nodes
  ansible.builtin.import_tasks: prepare.yml

- name: Measure, judge and write the reports
  gpufabric.nccl._measure:
    conductor: "{{ __fabric_verify_conductor }}"
    conductors: "{{ __fabric_verify_conductors }}"
    lost: "{{ __fabric_verify_attempt.lost | default({}) if ansible_loop.index > 1 else {} }}"
    directory: "{{ gpufabric_report_dir | default('reports') }}"
    tune: "{{ __nccl_tune_options | default({}) }}"
  delegate_to: "{{ __fabric_verify_conductor or inventory_hostname }}"
  loop: "{{ __fabric_verify_conductors }}"
  loop_control:
    loop_var: __fabric_verify_conductor
    label: "{{ __fabric_verify_conductor or 'no conductor' }}"
    extended: true
  when: ansible_loop.first or __fabric_verify_attempt.lost is defined
  register: __fabric_verify_attempt
  run_once: true
  any_errors_fatal: true

- name: Keep the result
  ansible.builtin.set_fact:
    __fabric_verify_result: "{{ __fabric_verify_attempt.results | selectattr('verdict', 'defined') | first }}"
  run_once: true

- name: Show the result
  ansible.builtin.debug:
    msg: "{{ __fabric_verify_result.summary }}"
  run_once: true

- name: Fail the hosts that did not pass
  ansible.builtin.fail:
    msg: See the findings above.
  when: inventory_hostname in __fabric_verify_result.failing
