---
- name: Make the run's secret
  ansible.builtin.set_fact:
    __fabric_verify_secret: "{{ 32 | gpufabric.nccl._new_secret }}"
    __fabric_verify_scratch: /var/tmp/gpufabric-tools-{{ 8 | gpufabric.nccl._new_secret }}
  run_once: true
  no_log: true

# A launch needs one path on every node. The agent removes the folder when it ends.
- name: Unpack the tools
  when: __fabric_verify_inputs.archive is string and __fabric_plan_host.wiring.socket is mapping
  check_mode: false
  ignore_unreachable: true
  any_errors_fatal: false
  block:
    - name: Make a folder for the tools
      ansible.builtin.file:
        path: "{{ __fabric_verify_scratch }}"
        state: directory
        mode: "0755"
      changed_when: false
      failed_when: false

    - name: Unpack the archive of tools
      ansible.builtin.unarchive:
        src: "{{ __fabric_verify_inputs.archive }}"
        dest: "{{ __fabric_verify_scratch }}"
        owner: root
        mode: u=rwX,go=rX
      changed_when: false
      register: __fabric_verify_unpacked
      ignore_errors: true

- name: Inspect the node and start its agent
  gpufabric.nccl._inspect:
    host: "{{ inventory_hostname }}"
    address: "{{ __fabric_plan_host.wiring.socket.address | default(omit) if __fabric_verify_inputs.loads else omit }}"
    nic: "{{ __fabric_plan_host.wiring.socket.pci_address | default(omit) }}"
    secret: "{{ __fabric_verify_secret }}"
    wait_seconds: "{{ fabric_verify_wait_seconds }}"
    tools: "{{ __fabric_verify_inputs.tools }}"
    places: "{{ __fabric_verify_inputs.options.tool_paths }}"
    prefix: "{{ __fabric_verify_inputs.options.command_prefix }}"
    user: "{{ __fabric_verify_inputs.options.user }}"
    scratch: "{{ __fabric_verify_scratch if __fabric_verify_inputs.archive is string else omit }}"
    nccl_library: "{{ gpufabric_nccl_library | default(omit) }}"
  when: __fabric_plan_surveyed.survey is defined
  register: __fabric_verify_inspected
  timeout: 900
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Choose the conductors
  ansible.builtin.set_fact:
    __fabric_verify_conductors: "{{ ansible_play_batch | gpufabric.nccl._conductors(hostvars) }}"
  run_once: true
