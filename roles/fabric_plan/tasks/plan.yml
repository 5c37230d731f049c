---
- name: Check the options
  ansible.builtin.set_fact:
    __fabric_plan_options: "{{ __fabric_plan_given | gpufabric.nccl._plan_options }}"
    __fabric_plan_rounds: []
  vars:
    __fabric_plan_given:
      interface: "{{ fabric_plan_interface }}"
      address_family: "{{ fabric_plan_address_family }}"
      rdma_ports: "{{ fabric_plan_rdma_ports }}"
      exclude_rdma_ports: "{{ fabric_plan_exclude_rdma_ports }}"
      keep_earlier: "{{ fabric_plan_keep_earlier }}"
      allow_slower: "{{ fabric_plan_allow_slower }}"
      probe_timeout_seconds: "{{ fabric_plan_probe_timeout_seconds }}"
      listen_seconds: "{{ fabric_plan_listen_seconds }}"
      settings: "{{ nccl_config_settings | default({}) }}"

- name: Find whom the play was meant for
  gpufabric.nccl._play_pattern:
  register: __fabric_plan_play
  run_once: true

- name: Survey and probe
  block:
    - name: Read the hardware and listen for probes
      gpufabric.nccl._survey:
        listen_seconds: "{{ fabric_plan_listen_seconds }}"
        nccl_library: "{{ gpufabric_nccl_library | default(omit) }}"
      register: __fabric_plan_surveyed
      timeout: 300
      ignore_errors: true
      ignore_unreachable: true
      any_errors_fatal: false

    - name: Decide
      ansible.builtin.import_tasks: decide.yml
  always:
    - name: Stop listening
      gpufabric.nccl._stop_listener:
        listener: "{{ __fabric_plan_surveyed.survey.listener.token }}"
      when: __fabric_plan_surveyed.survey is defined
      # It ends by itself too.
      failed_when: false
      ignore_unreachable: true
      any_errors_fatal: false

- name: Hand each host its share of the plan
  ansible.builtin.set_fact:
    fabric_plan_result: "{{ __fabric_plan_share.result }}"
    __fabric_plan_host: "{{ __fabric_plan_share.plan }}"
    __fabric_plan_outcome: "{{ __fabric_plan_share.outcome }}"
  vars:
    __fabric_plan_share: "{{ __fabric_plan.hosts[inventory_hostname] | from_json }}"
