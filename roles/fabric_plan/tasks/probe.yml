---
# A healthy cluster needs one such round.
- name: Probe the peers over TCP
  gpufabric.nccl._call:
    step: plan
    purpose: "{{ __fabric_plan_purpose }}"
  # When the first round is not needed, that is said once and not for each host.
  run_once: "{{ not __fabric_plan_round.pending }}"

- name: Read and probe from the partners, which are outside the play
  gpufabric.nccl._call:
    step: plan
    partner: "{{ __fabric_plan_partner }}"
  delegate_to: "{{ __fabric_plan_partner }}"
  loop: "{{ __fabric_plan_round.partners }}"
  loop_control:
    loop_var: __fabric_plan_partner
  run_once: true

- name: Decide again
  ansible.builtin.import_tasks: decide.yml

- name: Send the probes that the choice still rests on
  ansible.builtin.include_tasks:
    file: probe.yml
    apply: {tags: [always]}
  when: __fabric_plan_round.pending
  # When there are none, that is said once and not for each host.
  run_once: "{{ not __fabric_plan_round.pending | default(false) }}"
