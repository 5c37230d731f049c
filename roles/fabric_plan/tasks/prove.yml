---
# __fabric_plan_purpose is provision, verify or tune.
- name: Read the NICs, RDMA ports, GPUs and nccl.conf, and start a listener for probes
  gpufabric.nccl._join:
    step: plan
    purpose: "{{ __fabric_plan_purpose }}"
    reads_pcie: "{{ __fabric_plan_reads_pcie | default(false) }}"

- name: Decide
  ansible.builtin.import_tasks: decide.yml

# An include costs a task on every host, so the round that nearly every run needs is imported.
- name: Probe
  ansible.builtin.import_tasks: probe.yml
  when: __fabric_plan_round.pending | default(false)

- name: End the listener, and leave the host's plan in fabric_plan_result
  gpufabric.nccl._plan_result:
    purpose: "{{ __fabric_plan_purpose }}"
  register: fabric_plan_result
